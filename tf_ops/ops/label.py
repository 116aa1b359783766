"""Connected components, and the filters that keep some of them."""

from __future__ import annotations

from typing import SupportsIndex

import tensorflow as tf

from tf_ops import _arguments as args
from tf_ops._arguments import TensorLike
from tf_ops._backend import backend


@args.public("x")
def label(
    x: TensorLike,
    connectivity: SupportsIndex | None = 1,
    *,
    data_format: str = "channels_last",
    name: str | None = None,
) -> tf.Tensor:
    """Numbers the connected components of each image and channel, as scikit-image's `label`.

    Equal nonzero neighbours join, and NaN equals nothing. The int32 labels count from 1, in the
    row-major order of each component's first pixel, and zeros stay 0. Outside XLA, TensorFlow
    takes int32 from a GPU to the host for most ops, so cast the labels first to keep them there.

    >>> tf_ops.morphology.label([7, 7, 0, 7, 4], data_format="W").numpy()
    array([1, 1, 0, 2, 3], dtype=int32)

    Args:
        x: Floats, integers or bool, `[N, *spatial, C]` with one to three spatial axes.
        connectivity: Along how many axes a neighbour may differ: 1 gives four neighbours in 2-D, as
            in SciPy. None stands for all of them, which is scikit-image's default.
        data_format: "channels_last", "channels_first", or letters such as "NCHW" or "HWC".
        name: A name for the op.
    """
    return _components("label", x, connectivity, data_format, name)


@args.public("x")
def fill_holes(
    x: TensorLike,
    connectivity: SupportsIndex | None = 1,
    *,
    data_format: str = "channels_last",
    name: str | None = None,
) -> tf.Tensor:
    """`scipy.ndimage.binary_fill_holes`: true for all but the zeros that connect to the border.

    `connectivity` is that of the zeros. See `label`.

    >>> tf_ops.morphology.fill_holes([0, 1, 0, 1], data_format="W").numpy()
    array([False,  True,  True,  True])
    """
    return _components("fill_holes", x, connectivity, data_format, name)


@args.public("x")
def largest_component(
    x: TensorLike,
    connectivity: SupportsIndex | None = 1,
    *,
    data_format: str = "channels_last",
    name: str | None = None,
) -> tf.Tensor:
    """`x` with zeros in place of all but the largest of `label`'s components, the first on a tie.

    The gradient passes through the pixels that are kept.

    >>> tf_ops.morphology.largest_component([4, 0, 7, 7], data_format="W").numpy()
    array([0, 0, 7, 7], dtype=int32)
    """
    return _components("largest_component", x, connectivity, data_format, name)


@args.public("x")
def remove_small_objects(
    x: TensorLike,
    min_size: SupportsIndex,
    connectivity: SupportsIndex | None = 1,
    *,
    data_format: str = "channels_last",
    name: str | None = None,
) -> tf.Tensor:
    """`x` with zeros in place of those of `label`'s components with under `min_size` pixels.

    The gradient passes through the pixels that are kept.

    >>> tf_ops.morphology.remove_small_objects([4, 0, 7, 7], 2, data_format="W").numpy()
    array([0, 0, 7, 7], dtype=int32)
    """
    op = "remove_small_objects"
    least = args.integer(op, "min_size", min_size, min_size)
    if least < 0:
        raise ValueError(f"{op}: min_size must not be negative, got {least}")
    return _components(op, x, connectivity, data_format, name, min_size=least)


def _components(
    op: str,
    x: TensorLike,
    connectivity: SupportsIndex | None,
    data_format: str,
    name: str | None,
    **more: int,
) -> tf.Tensor:
    x = args.tensor(op, "x", x, args.ORDERED)
    rank = args.spatial_rank(op, "x", x, data_format)
    given = rank if connectivity is None else connectivity
    reach, layout = (
        args.integer(op, "connectivity", given, given),
        args.layout(op, data_format, rank),
    )
    if not 1 <= reach <= rank:
        raise ValueError(f"{op}: connectivity must be 1 to {rank}, got {reach}")
    attrs = {"spatial_rank": rank, "connectivity": reach, "data_format": layout}
    return backend().components(op, x, attrs | more, name)
