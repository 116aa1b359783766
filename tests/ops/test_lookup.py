"""The lookup and the plain warp: positions that are not ordinary numbers, and mixed types."""

import numpy as np
import pytest
import tensorflow as tf

import tf_ops
from tests import reference, reference_sampling
from tests.checks import assert_close, assert_equal, gradients_of
from tests.rows.base import FLOATS

pytestmark = pytest.mark.usefixtures("device")
nan, inf = np.nan, np.inf


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(
    ("border", "expected", "scattered"),
    [
        ("zeros", [nan, 0, 0, 0, 4.5], [0, 0, 0, 0.5, 0.5]),
        ("edge", [nan, 5, 1, 5, 4.5], [1, 0, 0, 0.5, 2.5]),
    ],
)
def test_wild_coordinates_touch_only_their_own_pixel(dtype, axis, border, expected, scattered):
    shape = [1, 5, 1, 1] if axis else [1, 1, 5, 1]
    image = tf.cast(tf.reshape([1, 2, 3, 4, 5], shape), dtype)
    flow = np.zeros([*shape[:3], 2], np.float32)
    flow[..., axis].flat = [nan, inf, -inf, 1e30, -0.5]
    of_image, of_flow = gradients_of(lambda *xs: tf_ops.warp(*xs, border=border))(
        image, tf.constant(flow)
    )
    results = [tf_ops.warp(image, flow, border=border), of_image, of_flow[..., axis]]
    wanted = [expected, scattered, [nan, 0, 0, 0, 1]]
    assert_equal([np.float64(y).ravel() for y in results], list(np.float64(wanted)))


def test_a_nan_in_a_lookup():
    features, coords = tf.ones([1, 2, 2, 4]), np.zeros([1, 2, 2, 2], np.float32)
    coords[0, 1, 0, 1] = nan
    out = tf_ops.correlation_lookup(features, features, coords, 1)
    assert np.isnan(out).sum(-1).ravel().tolist() == [0, 0, 9, 0]


@pytest.mark.parametrize("channels", [5, pytest.param(40, marks=pytest.mark.slow)])
def test_a_smooth_lookup_with_outliers_down_to_a_tiny_level(channels):
    rng = np.random.default_rng(0)
    a, b = np.float32(rng.standard_normal([2, 2, 19, 35, channels]))
    grid = np.indices([19, 35]).transpose(1, 2, 0)[..., ::-1]
    coords = grid + rng.uniform(-1, 1, [2, 19, 35, 2])
    coords = np.float32(np.where(rng.random(coords.shape) < 0.05, 40 - 2 * coords, coords))
    (expected,), backward = reference.correlation_lookup(a, b, coords, 2, levels=5)
    assert_close(tf_ops.correlation_lookup(a, b, coords, 2, levels=5), expected)
    step = gradients_of(lambda a, b: tf_ops.correlation_lookup(a, b, coords, 2, levels=5) ** 2 / 2)
    assert_close(step(tf.constant(a), tf.constant(b)), list(backward(expected))[:2])


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize(
    ("size", "source", "channels"),
    [([13, 21], [40, 60], 8), ([6, 9], [7, 8], 264), ([47, 49], [5, 11], 8)],
    ids=["apart", "many_channels", "crowded"],
)
@pytest.mark.usefixtures("tf32")
def test_reduced_precision_with_a_moving_object_and_outliers(dtype, size, source, channels):
    """Small integers at eighths of a pixel are exact in TF32, so the usual tolerance holds."""
    rng = np.random.default_rng(0)
    a, b = (rng.integers(-3, 4, [2, *sizes, channels]) for sizes in (size, source))
    grid = np.indices(size).transpose(1, 2, 0)[..., ::-1] * np.divide(source, size)[::-1]
    coords = grid + rng.uniform(-2, 2, [2, *size, 2])
    coords[:, 2:7, 3:11] += source[1] / 2
    coords = np.where(rng.random(coords.shape) < 0.05, rng.uniform(-9, 70, coords.shape), coords)
    coords = np.float32(np.round(8 * coords) / 8)
    (expected,), backward = reference.correlation_lookup(a, b, coords, 2, normalize="sum")
    grad = rng.integers(-3, 4, expected.shape)

    def look_up(a, b):
        return tf_ops.correlation_lookup(a, b, coords, 2, normalize="sum")

    a, b = tf.cast(a, dtype), tf.cast(b, dtype)
    assert_close(look_up(a, b), expected)
    step = gradients_of(lambda a, b: look_up(a, b) * tf.cast(grad, dtype))
    assert_close(step(a, b), backward(grad)[:2])


def test_positions_are_wider_than_the_image():
    """bfloat16 could not tell these columns apart, nor float32 hold them with the fraction."""
    image = tf.cast(tf.reshape(tf.range(2**21) % 2, [1, 1, -1, 1]), tf.bfloat16)
    out = tf_ops.warp(image, tf.broadcast_to([0.0625, 0], [1, 1, 2**21, 2]))
    assert np.float32(out)[0, 0, -4:-1, 0].tolist() == [0.0625, 0.9375, 0.0625]


def test_every_pixel_points_at_one_place():
    y, x = np.indices([200, 300], np.float32)
    flow = tf.constant(np.stack([7.5 - x, 9 - y], -1)[None])
    of_image, _ = gradients_of(tf_ops.warp)(tf.ones([1, 200, 300, 3]), flow)
    expected = np.zeros(of_image.shape)
    expected[0, 9, 7:9] = 30000
    assert_close(of_image, expected)


def test_lookup_equals_sampling_the_all_pairs_pyramid():
    """RAFT pools the volume, and the op pools `b`."""
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal([1, 1, 3, 8]), rng.standard_normal([1, 9, 11, 8])
    coords = rng.uniform(0, 9, [1, 1, 3, 2])
    volume = tf.einsum("pc,yxc->pyx", a[0, 0], b[0])[..., None] / np.sqrt(8)
    expected = []
    for level in range(2):
        for offset in np.ndindex(3, 3):
            position = coords[0, 0] / 2**level + offset - 1
            flow = np.broadcast_to(position[:, None, None], [*volume.shape[:3], 2])
            expected.append(tf_ops.warp(volume, flow)[:, 0, 0, 0])
        volume = tf.nn.avg_pool2d(volume, 2, 2, "VALID")
    assert_close(tf_ops.correlation_lookup(a, b, coords, 1, levels=2)[0, 0], tf.stack(expected, -1))


def test_a_half_batch_that_runs_in_groups_equals_its_images_alone(device):
    rng = np.random.default_rng(0)
    image = tf.constant(rng.normal(size=[5, 96, 128, 32]), tf.float16)
    flow = tf.constant(rng.normal(size=[5, 96, 128, 2]), tf.float32)
    step = gradients_of(lambda image, flow: tf_ops.warp(image, flow) ** 2)
    alone = [step(image[n : n + 1], flow[n : n + 1]) for n in range(5)]
    assert_equal(step(image, flow), [tf.concat(parts, 0) for parts in zip(*alone, strict=True)])


@pytest.mark.parametrize("channels", [3, 8])
@pytest.mark.parametrize("shrink", [1.5, 5, 40])
def test_crowded_pixels_sum_to_the_same_bits_each_time(channels, shrink):
    rng = np.random.default_rng(0)
    grid = np.indices([120, 160]).transpose(1, 2, 0)[None, ..., ::-1]
    flow = np.float32(grid / shrink - grid + rng.random(grid.shape))
    image = np.float32(rng.standard_normal([1, 120, 160, channels]))
    step = gradients_of(lambda image, flow: tf_ops.warp(image, flow) * tf.stop_gradient(image))
    first, *others = (step(tf.constant(image), tf.constant(flow))[0] for _ in range(4))
    assert_equal(others, [first] * 3)
    _, backward = reference_sampling.warp(image, flow)
    assert_close(first, next(iter(backward(np.float64(image)))))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_scaled_loss_gives_a_half_image_a_float32_flow_gradient(dtype):
    image, flow = tf.cast([[[[0], [255]]]], dtype), tf.constant([[[[0.5, 0], [0.5, 0]]]])
    step = gradients_of(lambda flow: tf.cast(tf_ops.warp(image, flow), tf.float32) * 1024)
    assert_equal(step(flow)[0][0, 0, 0, 0], np.float32(261120))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("radius", [None, 1], ids=["warp", "lookup"])
def test_derivatives_of_positions_never_pass_through_a_half_type(dtype, radius):
    """Both half types hold the images exactly, and neither holds the derivatives."""
    rng = np.random.default_rng(0)
    a, b = rng.integers(-255, 256, [2, 1, 5, 6, 8])
    positions = rng.integers(0, 4, [1, 5, 6, 2]) + rng.integers(1, 8, [1, 5, 6, 2]) / 8

    def derivatives(image_type, position_type):
        def scaled(b, at):
            if radius is None:
                return tf.cast(tf_ops.warp(b, at), position_type) * 1024
            looked_up = tf_ops.correlation_lookup(tf.cast(a, image_type), b, at, radius)
            return tf.cast(looked_up, position_type) * 1024

        def first(b, at):
            return gradients_of(scaled)(b, at)[1]

        def second(b, at):
            return gradients_of(lambda b, at: first(b, at) ** 2)(b, at)[1]

        inputs = tf.cast(b, image_type), tf.constant(positions, position_type)
        third = gradients_of(second)(*inputs)[1]
        # The weights of this image gradient are too small for float16, though it is not.
        of_image = gradients_of(lambda b, at: first(b, at) * 1e-9 * a[..., :2])(*inputs)[0]
        return first(*inputs), second(*inputs), third, of_image

    got, wanted = derivatives(dtype, tf.float32), derivatives(tf.float64, tf.float64)
    assert [x.dtype for x in got] == [tf.float32] * 3 + [dtype]
    assert_close(got[:3], wanted[:3])
    # A lookup's is the sum of two tensors of the half type, one for each axis.
    assert_close(got[3], wanted[3], roundings=0 if radius is None else 2)


def test_a_sparse_gradient_reaches_the_coordinates():
    rng = np.random.default_rng(0)
    a, b = rng.standard_normal([2, 3, 4, 5, 2])
    coords = rng.uniform(0, 4, [3, 4, 5, 2])
    step = gradients_of(lambda at: tf.gather(tf_ops.correlation_lookup(a, b, at, 1), [0, 2]))
    (out,), backward = reference.correlation_lookup(a, b, coords, 1)
    grad = np.ones(out.shape)
    grad[1] = 0
    assert_close(step(tf.constant(coords))[0], backward(grad)[2])


@pytest.mark.parametrize(
    ("dtype", "term", "radius"),
    [("float32", 0.1, None), ("float16", 0.001, None), ("float32", 0.1, 1)],
)
def test_long_sums_do_not_drift(dtype, term, radius):
    """Every pixel of the second image points at one place, and those of the first at their own."""
    own = np.indices([300, 400], np.float32).transpose(1, 2, 0)[..., ::-1]
    at = np.stack([own, np.broadcast_to(np.float32([7.5, 9]), own.shape)])
    terms = tf.fill([2, 300, 400, 1], tf.cast(term, dtype))
    total, expected = float(terms[0, 0, 0, 0]) * 300 * 400, np.zeros([300, 400, 1])
    if radius is None:
        step = gradients_of(lambda image: tf_ops.warp(image, at - own) * terms)
        expected[9, 7:9] = total / 2
    else:
        step = gradients_of(lambda b: tf_ops.correlation_lookup(terms, b, at, radius))
        expected[8:11, 6:10, 0] = np.array([0.5, 1, 1, 0.5]) * total
    assert_close(step(tf.zeros_like(terms))[0][1], expected)
