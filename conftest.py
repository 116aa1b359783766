"""Setup for the tests and for the examples in docstrings."""

import contextlib
import gc
import importlib
import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
# Idle BLAS threads spin, and take the cores from the other test processes.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Each session then gets the number of threads that its config asks for.
os.environ["TF_OVERRIDE_GLOBAL_THREADPOOL"] = "true"

import pytest
import tensorflow as tf

import tf_ops
from tf_ops import _variants

# Several threads on any machine, and exact float32 on any GPU.
tf.config.threading.set_intra_op_parallelism_threads(3)
tf.config.experimental.enable_tensor_float_32_execution(False)

# The scripts that wrote the frozen files are records, which need not run on this version.
collect_ignore_glob = ["tests/compat/format_*"]
# A program for a process of its own, in which `tf.keras` is the legacy Keras.
collect_ignore = ["tests/integration/legacy_keras.py"]

# The capability, a block's shared memory, the multiprocessors and the L2 cache.
GPUS = {
    "V100": (70, 96 << 10, 80, 6 << 20),
    "T4": (75, 64 << 10, 40, 4 << 20),
    "A100": (80, 163 << 10, 108, 40 << 20),
}
DEVICES = ["CPU"]
if tf.config.list_physical_devices("GPU") and tf_ops.build_info()["cuda"]:
    DEVICES.append("GPU")


def pytest_addoption(parser):
    parser.addoption(
        "--require-peers",
        action="store_true",
        help="fail a test whose optional package is missing, instead of skipping it",
    )
    parser.addoption("--imitate", choices=GPUS, help="choose GPU kernels as that card would")


def pytest_configure(config):
    if card := config.getoption("--imitate"):
        _variants.imitate_gpu(*GPUS[card])
    if config.getoption("--require-peers"):
        pytest.importorskip = lambda name, *_, **__: importlib.import_module(name)


def pytest_collection_finish():
    # Each full garbage collection would otherwise walk through all of TensorFlow's modules.
    gc.freeze()


@pytest.fixture(params=DEVICES)
def device(request):
    """Runs the test on each device present."""
    with tf.device(f"/{request.param}:0"):
        yield request.param


@pytest.fixture
def tf32():
    tf.config.experimental.enable_tensor_float_32_execution(True)
    yield
    tf.config.experimental.enable_tensor_float_32_execution(False)


@pytest.fixture(autouse=True)
def backend(request):
    """Puts the test in the portable form when `table.each_backend` asks for that."""
    name = getattr(request, "param", "native")
    with tf_ops.portable() if name == "portable" else contextlib.nullcontext():
        yield name


@pytest.fixture(autouse=True)
def _docstring_names(doctest_namespace):
    doctest_namespace.update(tf=tf, tf_ops=tf_ops)
