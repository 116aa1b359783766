"""Deformable convolution beside the plain one, what it keeps for its gradient, and its layer."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tf_ops
from tests.checks import assert_close, assert_equal, gradients_of, loss_of, penalty_of
from tests.rows.base import tensors
from tests.rows.deformable import convolution_case
from tests.table import row_named
from tf_ops.layers import DeformableConv2D

pytestmark = pytest.mark.usefixtures("device")
ROW = row_named("deform_conv2d")
X, OFFSETS, FILTERS, MASK = tensors(convolution_case([2, 6, 7, 4], [3, 3], 6))


def test_no_mask_is_a_mask_of_ones():
    expected = tf_ops.deform_conv2d(X, OFFSETS, FILTERS, mask=tf.ones_like(MASK))
    assert_equal(tf_ops.deform_conv2d(X, OFFSETS, FILTERS), expected)


def test_an_image_without_a_batch_or_channels():
    x, filters = X[:1, ..., :1], FILTERS[:, :, :1]
    expected = tf_ops.deform_conv2d(x, OFFSETS[:1], filters, mask=MASK[:1])[0]
    for image, letters in ((x[0], "HWC"), (x[0, ..., 0], "HW")):
        y = tf_ops.deform_conv2d(image, OFFSETS[0], filters, mask=MASK[0], data_format=letters)
        assert_equal(y, expected)


@pytest.mark.parametrize(
    ("batch", "forward", "backward"),
    [(2, [6, 6, 6], [4, 4, 4, 4, 2]), (8, [27, 27, 18], [18, 18, 18, 18])],
    ids=["by_taps", "by_images"],
)
def test_the_gradient_reads_no_columns_of_the_forward_pass(batch, forward, backward):
    """The lists say how many images each part of the columns holds."""
    inputs = tensors(convolution_case([batch, 6, 7, 4], [3, 3], 6))[:3]
    step = tf.function(gradients_of(tf_ops.deform_conv2d), autograph=False)
    graph = step.get_concrete_function(*inputs).graph
    columns = [op.outputs[0] for op in graph.get_operations() if op.type == "TfOps>SamplePoints"]
    assert [y.shape.num_elements() // (6 * 7 * 4) for y in columns] == forward + backward
    # With the same shapes, a compiler could use the first for both.
    assert {y.shape.rank for y in columns[:3]}.isdisjoint(y.shape.rank for y in columns[3:])
    for samples in columns:
        (matrix,) = samples.consumers()
        assert [op.type for op in matrix.outputs[0].consumers()] == ["MatMul"]


def test_a_function_saved_while_training_keeps_two_orders(tmp_path):
    inputs, module = tensors(ROW.small), tf.Module()
    module.loss = tf.function(loss_of(ROW), autograph=False)
    expected = gradients_of(penalty_of(module.loss))(*inputs)
    tf.saved_model.save(module, tmp_path)
    loaded = tf.saved_model.load(tmp_path)
    assert_close(gradients_of(penalty_of(loaded.loss))(*inputs), expected)


@pytest.mark.parametrize(
    "options",
    [
        dict(strides=2, padding="same", activation="relu", bias_initializer="ones"),
        dict(dilation_rate=2, use_bias=False),
        dict(groups=2),
    ],
)
def test_the_layer_starts_equal_to_conv2d(options):
    theirs = keras.layers.Conv2D(6, (3, 2), **options)
    ours = DeformableConv2D(6, (3, 2), **options, offset_groups=2)
    expected = theirs(X)
    ours.build(X.shape)
    ours.kernel.assign(theirs.kernel)
    assert_close(ours(X), expected)
    assert ours.compute_output_shape(X.shape) == expected.shape


@pytest.mark.parametrize("modulated", [False, True])
def test_the_layers_own_offsets_in_either_layout(modulated):
    options = dict(padding=[(1, 1), (1, 1)], modulated=modulated)
    last, first = (DeformableConv2D(6, 3, data_format=f, **options) for f in ("NHWC", "NCHW"))
    last.build(X.shape), first.build([2, 4, 6, 7])
    rng = np.random.default_rng(0)
    weights = [rng.standard_normal(w.shape, np.float32) / 4 for w in last.weights]
    last.set_weights(weights), first.set_weights(weights)
    kernel, bias, offset_kernel, offset_bias = weights
    own = tf.nn.conv2d(X, offset_kernel, 1, "SAME") + offset_bias
    mask = 2 * tf.sigmoid(own[..., 18:]) if modulated else None
    expected = tf_ops.deform_conv2d(X, own[..., :18], kernel, mask=mask) + bias
    assert_close(last(X), expected)
    assert_close(tf.transpose(first(tf.transpose(X, [0, 3, 1, 2])), [0, 2, 3, 1]), expected)


def test_given_offsets_stay_float32():
    layer = DeformableConv2D(6, 3, padding="same", dtype="mixed_bfloat16")
    y = layer(X, OFFSETS, MASK)
    assert [w.name for w in layer.weights] == ["kernel", "bias"]
    kernel = tf.convert_to_tensor(layer.kernel)
    assert_equal(y, tf_ops.deform_conv2d(tf.cast(X, "bfloat16"), OFFSETS, kernel, mask=MASK))
    with pytest.raises(ValueError, match=r"DeformableConv2D: inputs must be \[x, offsets\]"):
        layer(X)


def test_the_layer_trains_under_xla_saves_and_exports(tmp_path):
    options = dict(kernel_regularizer="l2", bias_constraint="non_neg", activation="tanh")
    layer = DeformableConv2D(2, 2, padding="same", **options)
    model = keras.Sequential([keras.Input([None, None, 4]), layer])
    before = model.get_weights()
    model.compile(keras.optimizers.SGD(0.1), "mse", jit_compile=True)
    losses = model.fit(X, tf.ones([2, 6, 7, 2]), epochs=3, verbose=0).history["loss"]
    assert losses[-1] < losses[0] and len(model.losses) == 1
    assert all((a != b).any() for a, b in zip(before, model.get_weights(), strict=True))
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.layers[0].get_config() == layer.get_config()
    with tf_ops.portable():
        loaded.export(tmp_path / "export", verbose=False)
    assert b"TfOps>" not in (tmp_path / "export/saved_model.pb").read_bytes()
    exported = tf.saved_model.load(tmp_path / "export")
    assert_close(exported.serve(X), model(X))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(groups=0), "groups must be positive, got 0"),
        (dict(groups=3), "groups must divide the channels, got 3"),
        (dict(offset_groups=3), "offset_groups must divide the channels, got 3"),
        (dict(strides=2, dilation_rate=2), "strides and dilation_rate cannot both"),
        (dict(data_format="HWC"), "data_format must have a batch and channels, got 'HWC'"),
    ],
)
def test_the_layers_errors(options, message):
    with pytest.raises(ValueError, match=f"DeformableConv2D: {message}"):
        DeformableConv2D(6, 3, **options)(X)
