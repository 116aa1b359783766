"""Times and weighs each network with each kit, as one XLA function with TF32 on."""

import dataclasses
import fnmatch
import itertools
import math
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf

from benchmarks.models.detr import DetrEncoder
from benchmarks.models.flow import PwcNet, Raft, RaftInference
from benchmarks.models.kits import KITS, Kit
from benchmarks.models.network import Network
from benchmarks.models.voxelmorph import VoxelMorph
from benchmarks.peer import Run
from benchmarks.results import OURS, ModelTiming
from benchmarks.tensorflow_peers import Ours


@dataclasses.dataclass(frozen=True)
class Model:
    network: Callable[[Sequence[int], tf.DType], Network]
    gpu_shape: list[int]
    cpu_shape: list[int]
    trains: bool = True


MODELS = {
    "model_pwc": Model(PwcNet, [8, 384, 448], [1, 384, 448]),
    "model_raft": Model(Raft, [6, 368, 496], [1, 192, 256]),
    "model_raft_inference": Model(RaftInference, [1, 440, 1024], [1, 224, 512], trains=False),
    "model_voxelmorph": Model(VoxelMorph, [1, 160, 192, 224], [1, 80, 96, 112]),
    "model_detr_encoder": Model(DetrEncoder, [2, 100, 151], [1, 50, 76]),
}
# How far the loss with stock ops may be from ours. Rounding grows with each of RAFT's updates.
_TOLERANCE = 0.02


def step_of(network: Network, kit: Kit, trains: bool) -> Run:
    """A call that gives the loss, and then the gradient of each weight."""
    random = np.random.default_rng(1)
    inputs = [tf.constant(random.random(shape, np.float32)) for shape in network.input_shapes()]

    @tf.function(jit_compile=True, autograph=False)
    def step(*inputs: tf.Tensor) -> list[tf.Tensor]:
        if not trains:
            return [network.loss(kit, *inputs)]
        with tf.GradientTape() as tape:
            loss = network.loss(kit, *inputs)
        return [loss, *tape.gradient(loss, list(network.weights.values()))]

    traced = step.get_concrete_function(*inputs)

    def run() -> list[tf.Tensor]:
        with tf.device(inputs[0].device):
            return list(traced(*inputs))

    return run


def _compare(name: str, dtype: tf.DType, runs: dict[str, Run], device: str) -> ModelTiming:
    print(f"Timing {name} in {dtype.name}", file=sys.stderr, flush=True)
    peer = Ours(OURS, device)
    losses = {kit_name: float(run()[0]) for kit_name, run in runs.items()}
    if not math.isclose(losses[OURS], losses["stock"], rel_tol=_TOLERANCE):
        raise RuntimeError(f"{name} in {dtype.name}: the kits' losses differ: {losses}")
    # The kits take turns, since the differences are small beside a machine's drift.
    rounds = [{kit: peer.best_seconds(run, 1) for kit, run in runs.items()} for _ in range(5)]
    return {
        "model": name,
        "dtype": dtype.name,
        "seconds": {kit: min(seconds[kit] for seconds in rounds) for kit in runs},
        "peak_bytes": {kit: peer.peak_bytes(run) or 0 for kit, run in runs.items()},
    }


def _compile(runs: dict[str, Run]) -> None:
    """The kits take turns, so that XLA tunes each convolution once, and all use the same kernel."""
    for run in runs.values():
        run()


def _compiled(names: Sequence[str], device: str) -> dict[tuple[str, tf.DType], dict[str, Run]]:
    """Each model's step in each type, by kit. XLA compiles one on few cores, so they overlap."""
    # A CPU has no fast convolutions in float16.
    dtypes = [tf.float32, tf.float16] if device == "GPU" else [tf.float32]
    steps: dict[tuple[str, tf.DType], dict[str, Run]] = {}
    compilations = []
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool, tf.device(device):
        for name, dtype in itertools.product(names, dtypes):
            print(f"Compiling {name} in {dtype.name}", file=sys.stderr, flush=True)
            model = MODELS[name]
            network = model.network(model.gpu_shape if device == "GPU" else model.cpu_shape, dtype)
            runs = {kit_name: step_of(network, kit, model.trains) for kit_name, kit in KITS.items()}
            steps[name, dtype] = runs
            compilations.append(pool.submit(_compile, runs))
    for compilation in compilations:
        compilation.result()
    return steps


def measure(device: str, patterns: Sequence[str] = ("*",)) -> list[ModelTiming]:
    names = [name for name in MODELS if any(fnmatch.fnmatch(name, p) for p in patterns)]
    tf.config.experimental.enable_tensor_float_32_execution(True)
    timings = [_compare(*job, runs, device) for job, runs in _compiled(names, device).items()]
    tf.config.experimental.enable_tensor_float_32_execution(False)
    return timings
