"""Under `jit_compile=True`, the ops run their own kernels."""

import pytest
import tensorflow as tf

import tf_ops
from tests.checks import assert_close, assert_equal, assert_same, run_python
from tests.rows.base import tensors
from tests.table import each_layout_slowly, each_of_all_rows, each_row


def jit(function, **options):
    return tf.function(function, jit_compile=True, autograph=False, **options)


def two_orders(row, options, layout="channels_last"):
    """The outputs and two orders of gradient, with no arithmetic that XLA could round its way."""

    def function(*xs):
        with tf.GradientTape() as outer:
            outer.watch(xs)
            with tf.GradientTape() as inner:
                inner.watch(xs)
                outputs = row(xs, options, layout)
            first = inner.gradient(outputs[0], xs, outputs[0])
        return outputs, first, outer.gradient(first[0], xs[-1], xs[0])

    return function


@each_row
@each_layout_slowly
@pytest.mark.usefixtures("device")
def test_two_orders_equal_eager(row, layout):
    function, inputs = two_orders(row, row.small.options, layout), tensors(row.small)
    assert_same(row, jit(function)(*inputs), function(*inputs))


@each_row
@pytest.mark.usefixtures("device")
def test_many_threads_and_sizes_from_tf_shape(row):
    case = row.large[0]
    function, inputs = two_orders(row, case.options), tensors(case)
    specs = [tf.TensorSpec([None] * len(shape)) for shape in case.shapes]
    assert_same(row, jit(function, input_signature=specs)(*inputs), function(*inputs))


@each_of_all_rows
@pytest.mark.usefixtures("device")
def test_every_type(row):
    def function(*groups):
        return [row(xs, row.small.options) for xs in groups]

    groups = [tensors(row.small, dtype) for dtype in row.dtypes]
    compiled, eager = jit(function)(*groups), function(*groups)
    if row.mixes_channels:
        # The small case has two matmuls. Without oneDNN, TensorFlow's cuts a bfloat16 off where
        # XLA's rounds it, so each may differ by a unit in the last place, which is two roundings.
        for dtype, got, wanted in zip(row.dtypes, compiled, eager, strict=True):
            assert_close(got, wanted, dtype, roundings=4 if dtype == "bfloat16" else 0)
    else:
        assert_equal(compiled, eager)


@each_of_all_rows
@pytest.mark.usefixtures("device")
def test_it_is_a_custom_call(row):
    compiled = jit(lambda *xs: row(xs, row.small.options))
    hlo = compiled.experimental_get_compiler_ir(*tensors(row.small))("optimized_hlo")
    calls = hlo.count('custom_call_target="tf_ops_call"')
    assert calls > 1 if row.composed else calls == 1


@pytest.mark.usefixtures("device")
def test_empty_batch():
    function = jit(lambda x: tf_ops.max_pool(tf_ops.pad(x, 1), 2))
    assert function(tf.zeros([0, 4, 4, 3])).shape == [0, 3, 3, 3]


@pytest.mark.slow
def test_import_after_another_function_was_compiled():
    script = """
import tensorflow as tf
for device in tf.config.list_logical_devices():
    with tf.device(device.name):
        tf.function(lambda x: x + 1, jit_compile=True)(tf.constant(1.0))
tf.config.experimental.enable_tensor_float_32_execution(False)
import tf_ops
from tests.checks import assert_close, gradients_of, loss_of
from tests.rows.base import tensors
from tests.table import ROWS

def steps(*groups):
    return [gradients_of(loss_of(row))(*xs) for row, xs in zip(ROWS, groups)]

specs = [[tf.TensorSpec([None] * len(shape)) for shape in row.small.shapes] for row in ROWS]
for device in tf.config.list_logical_devices(None if tf_ops.build_info()["cuda"] else "CPU"):
    with tf.device(device.name):
        groups = [tensors(row.small) for row in ROWS]
        compiled = tf.function(steps, specs, jit_compile=True, autograph=False)
        assert_close(compiled(*groups), steps(*groups))
print("compiled")
"""
    assert "compiled" in run_python("-c", script)


@pytest.mark.usefixtures("device")
def test_calls_that_differ_in_one_thing_do_not_share_a_plan():
    x = tf.reshape(tf.range(24.0), [1, 4, 6, 1])

    def resized(x):
        others = [tf.reshape(x, [1, 6, 4, 1]), tf.cast(x, tf.float64)]
        return [
            *(tf_ops.resize(image, [3, 5]) for image in [x, *others]),
            tf_ops.resize(x, [5, 3]),
            tf_ops.resize(x, [3, 5], "cubic"),
        ]

    assert_equal(jit(resized)(x), resized(x))


def test_calls_run_again_after_their_plans_are_dropped():
    """Each call's attrs take over half of the room that the plans have."""
    x = tf.reshape(tf.range(5.0), [1, 1, 5, 1])

    def volumes(x):
        return [tf_ops.raw_ops.Correlation(x, x, [0, -dx] * 40000) for dx in (1, 2, 3)]

    compiled = jit(volumes)
    with tf.device("CPU"):
        for _ in range(2):
            assert_equal(compiled(x), volumes(x))
