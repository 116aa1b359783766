"""What deformable attention's row does not cover: shapes that are tensors, and bad locations."""

import numpy as np
import pytest
import tensorflow as tf

import tf_ops
from tests.checks import assert_close, assert_equal, check_against_reference, gradients_of
from tests.rows.base import arrays
from tests.rows.deformable import attention_case
from tests.table import each_backend, row_named
from tf_ops import _variants

pytestmark = pytest.mark.usefixtures("device")
SHAPES = [[5, 7], [3, 4], [1, 1]]
CASE = attention_case(2, SHAPES, 37, 3, 20, 3)
VALUE, _, WEIGHTS = arrays(CASE)
LOCATIONS = np.random.default_rng(0).uniform(-0.1, 1.1, CASE.shapes[1]).astype(np.float32)


def step(shapes, value=VALUE, locations=LOCATIONS, weights=WEIGHTS):
    def attend(value, locations, weights):
        return tf_ops.deformable_attention(value, shapes, locations, weights)

    inputs = [tf.convert_to_tensor(x) for x in (value, locations, weights)]
    return [attend(*inputs), *gradients_of(attend)(*inputs)]


@each_backend
def test_locations_all_over_the_levels():
    inputs = [VALUE, LOCATIONS, WEIGHTS]
    check_against_reference(row_named("deformable_attention"), CASE, inputs, "channels_last")


@each_backend
@pytest.mark.parametrize("jit_compile", [False, True])
def test_shapes_that_are_tensors(jit_compile):
    spec = tf.TensorSpec([None, 2], tf.int64)
    traced = tf.function(step, [spec], jit_compile=jit_compile, autograph=False)
    for shapes in (SHAPES, [[4, 4], [0, 3], [4, 8]]):
        assert_close(traced(shapes), step(shapes))


def test_shapes_that_come_from_feature_maps():
    maps = [tf.zeros([1, *size, 1]) for size in SHAPES]
    for shape_of in (tf.shape, lambda x: x.shape):
        assert_equal(step([shape_of(x)[1:3] for x in maps]), step(SHAPES))


@each_backend
@pytest.mark.parametrize("last", [[1, 2], [2**31, 2**33], [-1, -1]])
def test_a_tensor_of_shapes_that_do_not_add_up_is_refused(last):
    traced = tf.function(step, [tf.TensorSpec([3, 2], tf.int64)], autograph=False)
    with pytest.raises(tf.errors.InvalidArgumentError, match="spatial_shapes must"):
        traced([*SHAPES[:2], last])


@each_backend
def test_a_bad_location_harms_only_its_own_head():
    locations, weights = LOCATIONS.copy(), WEIGHTS.copy()
    bad = np.s_[0, :4, 1, 2, 0]
    locations[bad][:, 1], weights[bad] = [np.nan, np.inf, -1e30, 3e9], 0
    y, of_value, *_ = step(SHAPES, locations=locations)
    expected_y, expected_of_value, *_ = map(np.array, step(SHAPES, weights=weights))
    expected_y[0, 0, 20:40] = np.nan
    assert_close([y, of_value], [expected_y, expected_of_value])


def test_every_query_at_one_pixel():
    count = 200_000
    value, weights = (
        np.ones([1, 4, 1, 1], np.float32),
        np.full([1, count, 1, 1, 1], 0.1, np.float32),
    )
    of_value = step([[2, 2]], value, np.full([1, count, 1, 1, 1, 2], 0.25, np.float32), weights)[1]
    assert_close(tf.reshape(of_value, [-1]), np.array([weights.sum(dtype=np.float64), 0, 0, 0]))


def test_the_gradient_of_a_million_samples():
    """A GPU sorts these, and each of its blocks then takes more than one chunk."""
    case = attention_case(1, SHAPES, 46000, 2, 4, 4)
    rng = np.random.default_rng(0)
    value, _, weights = arrays(case)
    locations = rng.uniform(-0.1, 1.1, case.shapes[1]).astype(np.float32)

    def of_value(dtype):
        x, *points = (tf.cast(x, dtype) for x in (value, locations, np.abs(weights)))
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf_ops.deformable_attention(x, SHAPES, *points)
        return tape.gradient(y, x)

    with _variants.forcing("sample_scatter/gpu/sorted"):
        got = of_value(tf.float32)
    with tf_ops.portable(), tf.device("CPU"):
        assert_close(got, of_value(tf.float64))
