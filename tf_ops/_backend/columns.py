"""Deformable convolution as sampled columns times a matrix, which both back ends share.

The columns hold an image for each tap, so they are made a part at a time: for a few images of a
large batch, or else for a few taps. `taps` are the primitive's coordinates, weights and filters.
With several groups, each matrix has a first axis for those.
"""

import math
from collections.abc import Callable, Sequence

import tensorflow as tf

from tf_ops._backend.sizes import Size, dims, known

# Where the taps lie in the coordinates, the weights and the filters.
TAP_AXES = (2, 2, 0)
# A part's columns are about this many times as large as `x`.
_COLUMNS_AT_A_TIME = 3

Taps = Sequence[tf.Tensor]
# Some images, and the parts of their taps.
Slice = tuple[tf.Tensor, list[Taps]]
# Takes `x`, `[N, Q, groups, points, 2]` coordinates and their weights. Gives `[N, Q, C]`.
SamplePoints = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]


def product(sample_points: SamplePoints, x: tf.Tensor, taps: Taps, groups: Size) -> tf.Tensor:
    """`[N * pixels, C_out / groups]`."""
    results: list[tf.Tensor] = []
    for images, own_parts in slices(x, taps, _COLUMNS_AT_A_TIME):
        for number, part in enumerate(own_parts):
            # Otherwise a graph may make all the columns before it multiplies any.
            with tf.control_dependencies(results[-1:]):
                own = tf.matmul(*factors(sample_points(images, *_points(part)), part, groups))
            results.append(results.pop() + own if number else own)
    return concatenated(results, -2)


def slices(x: tf.Tensor, taps: Taps, most: int) -> list[Slice]:
    """No part's columns are much over `most` times `x`.

    Whole windows are better, since their products need not be added up afterwards.
    """
    batch, _, count, _ = taps[1].shape
    if not taps[1].shape.is_fully_defined() or not most < count <= most * batch:
        return [(x, _parts(taps, most))]
    sizes = _shares(batch, min(round(most * batch / count), batch - 1))
    each = zip(*(tf.split(tensor, sizes) for tensor in (x, *taps[:2])), strict=True)
    return [(images, [[coords, weights, taps[2]]]) for images, coords, weights in each]


def concatenated(tensors: Sequence[tf.Tensor], axis: int) -> tf.Tensor:
    """`tf.concat`, without an op for one tensor."""
    return tf.concat(tensors, axis) if len(tensors) > 1 else tensors[0]


def _shares(count: int, most: int) -> list[int]:
    return [min(most, count - first) for first in range(0, count, most)]


def _parts(taps: Taps, most: int) -> list[Taps]:
    count = taps[-1].shape[0]
    if count is None or count <= most:
        return [taps]
    sizes = _shares(count, most)
    each = (tf.split(x, sizes, axis) for x, axis in zip(taps, TAP_AXES, strict=True))
    return list(zip(*each, strict=True))


def _points(part: Taps) -> tuple[tf.Tensor, tf.Tensor]:
    """The coordinates and weights, with a query of one point for each tap of each pixel."""
    batch, pixels, taps, offset_groups = dims(part[1])
    shape = [batch, pixels * taps, offset_groups, 1]
    return tf.reshape(part[0], [*shape, 2]), tf.reshape(part[1], shape)


def factors(samples: tf.Tensor, part: Taps, groups: Size) -> tuple[tf.Tensor, tf.Tensor]:
    """`[N * pixels, taps * C / groups]` and `[taps * C / groups, C_out / groups]`."""
    batch, pixels, taps, _ = dims(part[1])
    _, depth, count = dims(part[2])

    def by_groups(x: tf.Tensor, rows: Size, runs: Size, length: Size) -> tf.Tensor:
        if known(groups) and groups == 1:
            return tf.reshape(x, [rows, runs * length])
        x = tf.transpose(tf.reshape(x, [rows * runs, groups, length]), [1, 0, 2])
        return tf.reshape(x, [groups, rows, runs * length])

    columns = by_groups(samples, batch * pixels, taps, depth)
    return columns, by_groups(part[2], taps * depth, 1, count // groups)


def joined(matrices: tf.Tensor, length: Size, shape: list[Size]) -> tf.Tensor:
    """Interleaves the groups' matrices again, in runs of `length` elements."""
    if matrices.shape.rank == 3:
        runs = math.prod(shape[:-1])
        matrices = tf.transpose(tf.reshape(matrices, [dims(matrices)[0], runs, length]), [1, 0, 2])
    return tf.reshape(matrices, shape)


def result(y: tf.Tensor, taps: Taps) -> tf.Tensor:
    """A `product` as `[N, pixels, C_out]`."""
    return joined(y, dims(y)[-1], [*dims(taps[1])[:2], dims(taps[2])[-1]])
