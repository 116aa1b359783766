"""RAFT's correlation lookup."""

from __future__ import annotations

import numpy as np
import tensorflow as tf

from tf_ops import _arguments as args
from tf_ops._arguments import Sizes, TensorLike
from tf_ops._backend import backend
from tf_ops._backend.layouts import from_channels_last, to_channels_last
from tf_ops._backend.sizes import with_rank
from tf_ops.ops.correlation import NORMALIZE
from tf_ops.ops.positions import check_shape, coordinates, last_sizes

_MAX_LEVELS = 31


@args.public("a", "b", vectors=("coords",), returns_vectors=True)
def correlation_lookup(
    a: TensorLike,
    b: TensorLike,
    coords: TensorLike,
    radius: Sizes,
    *,
    levels: int = 1,
    normalize: str = "sqrt",
    data_format: str = "channels_last",
    name: str | None = None,
) -> tf.Tensor:
    """RAFT's pyramid lookup, in memory linear in the pixels.

    Level `l` is `b` average-pooled `l` times by 2. Each pixel of `a` is multiplied with that level,
    sampled bilinearly at `coords / 2**l + (dx, dy)` for every `dx` and `dy` within the radius. `b`
    is zero outside. In the gradients on tensor cores, a non-finite input may also reach nearby
    pixels of the same image.

    >>> a, b = tf.ones([1, 6, 8, 16]), tf.ones([1, 12, 16, 16])
    >>> tf_ops.correlation_lookup(a, b, tf.zeros([1, 6, 8, 2]), 4, levels=2).shape
    TensorShape([1, 6, 8, 162])

    Args:
        a: Floats, `[N, H, W, C]`, or `[N, W, C]`.
        b: The same type, batch and channels, at any height and width.
        coords: Floats of any type, as `(x, y)` in the pixels of `b`. They are laid out like `a`,
            with a channel for each spatial axis: `[N, H, W, 2]`.
        radius: The reach of the offsets: an int, or one for the height and one for the width. If
            just one of the two is 0, the levels keep that axis at its full size.
        levels: How many levels to look at.
        normalize: Divide by `C` ("mean"), by `sqrt(C)` ("sqrt") or by nothing ("sum").
        data_format: "channels_last", "channels_first", or letters such as "NCHW" or "HWC".
        name: A name for the ops.

    Returns:
        `[N, H, W, levels * (2 * radius + 1)**2]`: the level is slowest, then `dx`, then `dy`. With
        one spatial axis, it is `[N, W, levels * (2 * radius + 1)]`.
    """
    op = "correlation_lookup"
    a = args.tensor(op, "a", a, args.FLOATS)
    rank = _spatial_rank(a, coords, data_format)
    a = args.image(op, "a", a, rank, args.FLOATS, data_format)
    b = args.image(op, "b", args.tensor_like(op, "b", b, a), rank)
    coords = coordinates(op, "coords", coords, a)
    layout = args.layout(op, data_format, rank)
    radii = args.sizes(op, "radius", radius, rank, data_format, least=0)
    levels = args.integer(op, "levels", levels, levels)
    normalize = args.word(op, "normalize", normalize, NORMALIZE)
    factors = [2 if reach or not any(radii) else 1 for reach in radii]
    sizes = last_sizes(b, rank, layout)[1:-1]
    halved = [n for n, factor in zip(sizes, factors, strict=True) if factor > 1]
    most = max(min([n.bit_length() for n in halved if n is not None], default=_MAX_LEVELS), 1)
    if not 1 <= levels <= most:
        raise ValueError(f"{op}: levels must be 1 to {most} for b of shape {b.shape}, got {levels}")
    if layout == args.FIRST or rank == 1:
        batch, *grid, channels = last_sizes(a, rank, layout)
        check_shape(op, "b", b, [batch, *[None] * rank, channels], layout)
        check_shape(op, "coords", coords, [batch, *grid, rank], layout)
        # The primitive takes channels last, and a transpose must know the rank.
        named = {"a": a, "b": b, "coords": coords}.items()
        a, b, coords = (to_channels_last(with_rank(op, n, x, rank + 2), layout) for n, x in named)
    if rank == 1:
        # A signal is an image of one row.
        a, b, coords = (tf.expand_dims(x, 1) for x in (a, b, coords))
        coords = tf.concat([coords, tf.zeros_like(coords)], -1)
        radii, factors = [0, *radii], [1, *factors]
    halving = {"ksize": factors, **args.window(op, 2, args.LAST, factors, "VALID", 1, False)}
    parts = []
    for level in range(levels):
        if level:
            b = backend().avg_pool(b, halving, False, None)
        parts.append(_lookup(a, b, coords, radii, [f**-level for f in factors], normalize, name))
    y = tf.concat(parts, -1) if levels > 1 else parts[0]
    return from_channels_last(tf.squeeze(y, 1) if rank == 1 else y, layout)


def _spatial_rank(a: tf.Tensor, coords: TensorLike, data_format: str) -> int:
    """1 for signals with one coordinate. Any other rank 3 is an image that lacks its batch."""
    given = args.letters("correlation_lookup", data_format)
    if given.rank or a.shape.rank != 3:
        return 1 if given.rank == 1 else 2
    shape = tf.TensorShape(coords.shape if hasattr(coords, "shape") else np.shape(coords))
    signal = [None, 1, None] if given.layout == args.FIRST else [None, None, 1]
    return 1 if shape.is_compatible_with(signal) else 2


def _lookup(
    a: tf.Tensor,
    b: tf.Tensor,
    coords: tf.Tensor,
    radii: list[int],
    scales: list[float],
    normalize: str,
    name: str | None,
) -> tf.Tensor:
    """One level. The primitive looks at a square, from which a rectangle's offsets are picked."""
    (reach_y, reach_x), reach = radii, max(radii)
    if reach_y == reach_x:
        return backend().lookup(a, b, coords, reach, float(scales[1]), normalize, name)
    coords = coords * tf.constant(scales[::-1], coords.dtype)
    square = backend().lookup(a, b, coords, reach, 1.0, normalize, name)
    columns, rows = (range(reach - r, reach + r + 1) for r in (reach_x, reach_y))
    return tf.gather(square, [x * (2 * reach + 1) + y for x in columns for y in rows], axis=3)
