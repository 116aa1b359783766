"""Deformable convolution on the sampling ops. Its gradient makes the columns again."""

import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_ops import _internals
from tf_ops._backend import columns
from tf_ops._backend.columns import Taps
from tf_ops._backend.native.sample import sample_points, sample_points_gradients
from tf_ops._backend.sizes import Size, dims

# The gradient has more tensors in hand, so it makes fewer columns at a time than the forward pass.
_COLUMNS_AT_A_TIME = 2


def deform_conv(x: tf.Tensor, taps: Taps, groups: Size) -> tf.Tensor:
    @tf.custom_gradient
    def recomputed(x: tf.Tensor, *taps: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
        image, *others = map(tf.stop_gradient, (x, *taps))
        y = columns.product(sample_points, image, others, groups)
        return y, lambda grad: _gradients(x, taps, groups, grad)

    if _internals.could_possibly_record():
        return columns.result(recomputed(x, *taps), taps)
    return columns.result(columns.product(sample_points, x, taps, groups), taps)


def _gradients(x: tf.Tensor, taps: Taps, groups: Size, grad: tf.Tensor) -> list[tf.Tensor]:
    slices = columns.slices(x, taps, _COLUMNS_AT_A_TIME)
    rows = [math.prod(parts[0][1].shape[:2]) for _, parts in slices[:-1]]
    grads = tf.split(grad, [*rows, -1], -2) if rows else [grad]
    of_slices, done = [], [grad]
    for (images, parts), own_grad in zip(slices, grads, strict=True):
        of_images: list[tf.Tensor] = []
        of_parts = []
        for part in parts:
            # Otherwise a graph may make all the parts' columns at once.
            with tf.control_dependencies(done):
                more, *of_part = _gradients_of_part(images, part, groups, own_grad)
            of_images = [of_images[0] + more if of_images else more]
            of_parts.append(of_part)
            done = [*of_images, *of_part]
        of_taps = map(columns.concatenated, zip(*of_parts, strict=True), columns.TAP_AXES)
        of_slices.append([*of_images, *of_taps])
    *of_batch, of_filters = zip(*of_slices, strict=True)
    return [*(columns.concatenated(each, 0) for each in of_batch), tf.add_n(of_filters)]


def _gradients_of_part(x: tf.Tensor, part: Taps, groups: Size, grad: tf.Tensor) -> list[tf.Tensor]:
    coords, weights, filters = part
    # The taps keep an axis of their own here. A compiler that found the forward pass' shapes again
    # would save its columns after all.
    points = tf.expand_dims(coords, -2), tf.expand_dims(weights, -1)
    samples = sample_points(x, *points)
    left, right = columns.factors(samples, part, groups)
    of_filters = tf.matmul(left, grad, transpose_a=True)
    with tf.control_dependencies([of_filters]):  # The columns are free by then.
        of_samples = tf.matmul(grad, right, transpose_b=True)
    of_samples = columns.joined(of_samples, dims(filters)[1], [*dims(weights)[:3], dims(x)[-1]])
    of_image, of_coords, of_weights = sample_points_gradients(x, *points, of_samples)
    return [
        of_image,
        tf.reshape(of_coords, dims(coords)),
        tf.reshape(of_weights, dims(weights)),
        columns.joined(of_filters, dims(grad)[-1], dims(filters)),
    ]
