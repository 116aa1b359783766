"""Pooling against PyTorch where it is installed, unpooling, and networks that use both."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_ops
from tests import reference
from tests.checks import assert_close, assert_equal, check_against_reference, gradients_of
from tests.rows.base import FLOATS, Case, arrays, random_array
from tests.table import row_named

pytestmark = pytest.mark.usefixtures("device")


@pytest.mark.parametrize("rank", [1, 2, 3])
def test_values_and_gradients_equal_pytorch(rank):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(rank)

    def compare(ours, name, *arguments, **options):
        t = torch.tensor(x, requires_grad=True)
        outputs = getattr(torch.nn.functional, f"{name}{rank}d")(t, *arguments, **options)
        outputs = outputs if isinstance(outputs, tuple) else [outputs]
        (outputs[0] ** 2).sum().backward()
        gradient = gradients_of(lambda x: tf.nest.flatten(ours(x))[0] ** 2)(tf.constant(x))
        assert_close([ours(x), gradient], [y.detach().numpy() for y in (*outputs, t.grad)], name)

    for _ in range(25):
        x = rng.integers(-3, 4, [2, 3, *rng.integers(9, 14, rank)]).astype(np.float64)
        k, s, d, size = (rng.integers(1, n, rank).tolist() for n in (5, 4, 3, 15))
        window = (k, s, [int(rng.integers(n // 2 + 1)) for n in k])
        ceil, include = (rng.random(2) < 0.5).tolist()
        first = dict(data_format="channels_first")
        flags = dict(ceil_mode=ceil, **first)
        compare(
            lambda x: tf_ops.max_pool_with_argmax(x, *window, dilations=d, **flags),  # noqa: B023
            "max_pool",
            *window,
            d,
            ceil_mode=ceil,
            return_indices=True,
        )
        compare(
            lambda x: tf_ops.avg_pool(x, *window, count_include_pad=include, **flags),  # noqa: B023
            "avg_pool",
            *window,
            ceil,
            include,
        )
        compare(
            lambda x: tf_ops.adaptive_max_pool(x, size, return_indices=True, **first),  # noqa: B023
            "adaptive_max_pool",
            size,
            return_indices=True,
        )
        compare(lambda x: tf_ops.adaptive_avg_pool(x, size, **first), "adaptive_avg_pool", size)  # noqa: B023


@pytest.mark.parametrize("name", ["max_pool", "max_pool_with_argmax", "avg_pool"])
def test_windows_that_go_one_axis_at_a_time(name):
    cases = [
        Case([[2, 20, 23, 3]], dict(ksize=[9, 12], strides=1, padding=[(8, 2), (3, 0)])),
        Case([[1, 12, 11, 13, 4]], dict(ksize=6, strides=[1, 2, 1], padding=2, ceil_mode=True)),
        Case([[1, 70, 80, 2]], dict(ksize=[33, 35])),
    ]
    for case in cases:
        for dtype, layout in [("float32", "channels_first"), ("float16", "channels_last")]:
            check_against_reference(row_named(name), case, arrays(case, dtype, ties=True), layout)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_large_value_leaves_no_trace(dtype):
    x = np.ones([1, 40, 50, 2], tf.as_dtype(dtype).as_numpy_dtype)
    x[0, 0, 0] = [6e4 if dtype == "float16" else 1e30, np.nan]
    for y in (tf_ops.avg_pool(x, 16, 1), tf_ops.adaptive_avg_pool(x, [5, 7])):
        assert (np.asarray(y).reshape(-1, 2)[1:] == 1).all()


@pytest.mark.parametrize("dtype", [*FLOATS, "int8", "uint64"])
@pytest.mark.parametrize("index_type", ["int32", "uint32", "int64"])
def test_unpool_with_any_indices(dtype, index_type):
    rng = np.random.default_rng(0)
    values = random_array(rng, [2, 31, 33, 3], dtype)
    distinct = rng.permuted(np.broadcast_to(np.arange(2000)[:, None], [2, 2000, 3]), axis=1)
    wild = random_array(rng, values.shape, index_type, ties=True)
    for indices in (distinct[:, :1023], rng.integers(0, 2100, values.shape), wild):
        indices = indices.reshape(values.shape).astype(index_type)
        expected, _ = reference.max_unpool(values, [40, 50], indices.astype(np.int64))
        assert_close(tf_ops.max_unpool(values, tf.constant(indices), [40, 50]), expected)


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("stray", [0, 1, 3, 20, -1000])
def test_unpool_with_one_index_away_from_its_window(channels, stray):
    rng = np.random.default_rng(0)
    x = random_array(rng, [2, 41, 46, channels], "float32")
    (values, indices), _ = reference.max_pool_with_argmax(x, 3, 2, 1)
    indices[1, 9, 9, 2] += stray * (46 + 1)
    expected, _ = reference.max_unpool(values, [41, 46], indices)
    assert_close(tf_ops.max_unpool(np.float32(values), indices, [41, 46]), expected)


@pytest.mark.parametrize("jit_compile", [False, True])
def test_sizes_from_shapes(jit_compile):
    @tf.function(input_signature=[tf.TensorSpec([2, None, None, 3])], jit_compile=jit_compile)
    def function(x):
        pooled, size = tf_ops.max_pool_with_argmax(x, 2), tf.shape(x)[1:3]
        sizes = (size, tf.shape(x), [size[0], size[1]])
        return [tf_ops.max_unpool(*pooled, s) for s in sizes], tf_ops.adaptive_avg_pool(
            x, size // 2
        )

    (x,) = arrays(Case([[2, 7, 9, 3]], {}))
    (values, indices), _ = reference.max_pool_with_argmax(x, 2)
    unpooled, _ = reference.max_unpool(values, [7, 9], indices)
    assert_close(function(x), [unpooled * 3, reference.adaptive_avg_pool(x, [3, 4])[0]])


def test_unpooling_layer():
    x = tf.constant(arrays(Case([[2, 7, 9, 3]], {}))[0])
    pooled, layer = list(tf_ops.max_pool_with_argmax(x, 2)), tf_ops.layers.MaxUnpooling([7, 9])
    copy = keras.saving.deserialize_keras_object(keras.saving.serialize_keras_object(layer))
    assert_equal(copy(pooled), tf_ops.max_unpool(*pooled, [7, 9]))
    assert layer.compute_output_shape([(None, None, 4, 3)] * 2) == (None, 7, 9, 3)
    with pytest.raises(ValueError, match=r"MaxUnpooling: inputs must be .*indices, like\]"):
        tf_ops.layers.MaxUnpooling()(pooled)


@pytest.mark.parametrize("jit_compile", [False, True])
def test_segnet_trains_on_one_odd_size_and_predicts_on_another(jit_compile, tmp_path):
    def pictures(height, width):
        x = np.random.default_rng(0).standard_normal([32, height, width, 1], np.float32)
        return x, x * (x > 1)

    keras.utils.set_random_seed(0)
    image = keras.Input([None, None, 1])
    features = keras.layers.Conv2D(8, 1, activation="relu")(image)
    values, indices = tf_ops.layers.MaxPoolingWithArgmax(2, ceil_mode=True)(features)
    values = keras.layers.Conv2D(8, 1, activation="relu")(values)
    unpooled = tf_ops.layers.MaxUnpooling()([values, indices, features])
    model = keras.Model(image, keras.layers.Conv2D(1, 1)(unpooled))
    model.compile(keras.optimizers.Adam(0.03), "mse", jit_compile=jit_compile)
    model.fit(*pictures(13, 15), batch_size=4, epochs=6, verbose=0)
    model.save(tmp_path / "segnet.keras")

    x, y = pictures(21, 9)
    predicted = keras.saving.load_model(tmp_path / "segnet.keras").predict(x, verbose=0)
    assert np.mean((predicted - y) ** 2) < 0.4 * y.var()


def test_gradient_penalty_through_3d_max_pooling():
    x, kernel = map(tf.constant, arrays(Case([[2, 5, 6, 7, 2], [2, 4]], {})))

    def penalty_gradient(pool):
        def critic(x, kernel):
            return tf.tanh(pool(tf.tensordot(x, kernel, 1), 3, 2, "SAME"))

        def penalty(kernel):
            return tf.reduce_sum(gradients_of(critic)(x, kernel)[0] ** 2)

        return gradients_of(penalty)(kernel)

    assert_close(penalty_gradient(tf_ops.max_pool), penalty_gradient(tf.nn.max_pool3d))
