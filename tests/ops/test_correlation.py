"""Correlation: the paths that depend on the type, the width or the number of channels."""

import numpy as np
import pytest
import tensorflow as tf

import tf_ops
from tests.checks import check_against_reference, recording_picks
from tests.rows.base import LAYOUTS, Case, arrays
from tests.table import row_named

ROW = row_named("correlation")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.usefixtures("device", "tf32")
def test_reduced_precision(dtype):
    """Small integers are exact in TF32 too, so the usual tolerance holds."""
    rng = np.random.default_rng(5)
    wide = [Case([[2, 5, 37, c]] * 2, dict(max_displacement=3)) for c in (20, 44, 96, 196, 256)]
    for seed, case in enumerate([*ROW.large, *wide, *(ROW.draw(rng) for _ in range(20))]):
        inputs = arrays(case, dtype, seed, ties=True)
        check_against_reference(ROW, case, inputs, LAYOUTS[seed % 2], whole_gradient=True)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ([1, 11, 41, 65], dict(max_displacement=(4, 20), stride=2)),
        ([1, 7, 35, 100], dict(max_displacement=(2, 6))),
        ([2, 6, 19, 264], dict(max_displacement=(1, 12))),
        ([1, 3, 9, 72], dict(max_displacement=(5, 4))),
        ([1, 7, 18, 72], dict(offsets=[(y, x) for y in (3, 2, 1) for x in (2, 1, 0, -1)])),
        ([1, 2, 5, 18, 72], dict(offsets=[(1, y, x) for y in (0, 1) for x in (0, 1)])),
    ],
)
@pytest.mark.usefixtures("device", "tf32")
def test_a_rectangle_of_offsets_with_many_channels(dtype, layout, shape, options):
    case = Case([shape] * 2, options | dict(normalize="sum"))
    inputs = arrays(case, dtype, 0, ties=True)
    check_against_reference(ROW, case, inputs, layout, whole_gradient=True)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    "shape", [[2, 3, 1, 5], [1, 4, 5, 83], [1, 2, 170, 67], [1, 3, 341, 3], [2, 2, 45, 11]]
)
@pytest.mark.usefixtures("device")
def test_narrow_rows_wide_rows_and_any_channels(dtype, shape):
    """Runs of each length, rising and falling, and long ones that mostly miss the image."""
    for seed, step in enumerate([1, -1, 2, -3]):
        offsets = [(n % 3 - 1, step * (i - 4)) for n in range(1, 11) for i in range(n)]
        offsets += [(0, step * i) for i in range(-107, 93)]
        case = Case([shape] * 2, dict(offsets=offsets, normalize="sum"))
        inputs = arrays(case, dtype, seed, ties=True)
        check_against_reference(ROW, case, inputs, LAYOUTS[seed == 2], whole_gradient=True)


@pytest.mark.parametrize("name", ["CorrelationGradA", "CorrelationGradB"])
@pytest.mark.parametrize("channels", [3, 20])
def test_the_cpu_ignores_the_gradient_of_costs_outside_the_image(name, channels):
    offsets = np.indices([3, 11]).reshape(2, -1).T - [1, 5]
    met = np.indices([4, 40]).transpose(1, 2, 0)[:, :, None] + offsets
    inside = ((met >= 0) & (met < [4, 40])).all(-1)[None]
    other = np.ones([1, 4, 40, channels], np.float32)
    gradient = getattr(tf_ops.raw_ops, name)
    with tf.device("CPU"):
        got = gradient(
            np.float32(np.where(inside, 1, np.inf)), other, offsets.ravel().tolist(), 2, "sum"
        )
    np.testing.assert_array_equal(got, inside.sum(-1, keepdims=True) * other)


@pytest.mark.usefixtures("device", "tf32")
@pytest.mark.parametrize("jit_compile", [False, True])
def test_tf32_follows_the_switch_and_rounds_to_nearest(jit_compile):
    value = 1 + 2**-10 - 2**-13
    a = tf.fill([1, 1, 1], value)
    product = tf.function(
        lambda a: tf_ops.correlation(a, tf.ones_like(a), 0), jit_compile=jit_compile
    )
    with recording_picks() as picks:
        got = float(product(a)[0, 0, 0])
    assert got == (1 + 2**-10 if picks["correlation/gpu/mma"] else value)
    tf.config.experimental.enable_tensor_float_32_execution(False)
    assert product(a) == value


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("of_b", [False, True])
@pytest.mark.parametrize("channels", [3, 96])
@pytest.mark.usefixtures("device", "tf32")
def test_an_infinity_reaches_only_the_gradients_that_it_is_part_of(dtype, of_b, channels):
    other = np.ones([1, 6, 40, channels], np.float32)
    other[0, 3, 20, 1] = np.inf
    gradient = tf_ops.raw_ops.CorrelationGradB if of_b else tf_ops.raw_ops.CorrelationGradA
    offsets = (np.indices([3, 11]).reshape(2, -1).T - [1, 5]).ravel().tolist()
    got = gradient(tf.ones([1, 6, 40, 33], dtype), tf.cast(other, dtype), offsets, 2, "sum")
    expected = [
        [other[0, max(y - 1, 0) : y + 2, max(x - 5, 0) : x + 6].sum((0, 1)) for x in range(40)]
        for y in range(6)
    ]
    np.testing.assert_array_equal(tf.cast(got[0], tf.float32), expected)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.usefixtures("device")
def test_a_sum_over_very_many_channels_does_not_drift(layout):
    shape = [1, 2, 200_000] if layout == "channels_last" else [1, 200_000, 2]
    got = tf_ops.correlation(tf.fill(shape, 0.1), tf.ones(shape), 0, data_format=layout)
    np.testing.assert_allclose(got, 0.1, rtol=1e-4)


@pytest.mark.usefixtures("device")
def test_a_gradient_over_very_many_offsets_does_not_drift():
    count = 50_000
    a, b = tf.constant([[[1.0], [2.0]]]), tf.constant([[[3.0], [4.0]]])
    offsets = np.repeat([[0], [1]], count, 0)
    with tf.GradientTape() as tape:
        tape.watch([a, b])
        volume = tf_ops.correlation(a, b, offsets=offsets)
    got = tape.gradient(volume, [a, b], tf.fill(volume.shape, 0.1))
    expected = np.array([[3 + 4, 4], [1, 1 + 2]]) * 0.1 * count
    np.testing.assert_allclose(np.reshape(got, [2, 2]), expected, rtol=2e-4)
