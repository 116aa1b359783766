"""RoIAlign as a loop over a bin's samples. Each turn gathers one sample for every bin of every box.

This follows cc/kernels/roi/box.h. The pixels are the rows of a table, whose last row is the zero
that a tap without a weight reads.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from tf_ops._arguments import Attrs
from tf_ops._backend.layouts import from_channels_last, to_channels_last
from tf_ops._backend.portable.images import primitive, recorded, widened
from tf_ops._backend.sizes import Size, as_index, dims, known, with_rank, with_shape

# Up to this many samples in a bin need no loop.
_UNROLLED_SAMPLES = 4
_Map = Callable[[tf.Tensor], tf.Tensor]
_Taps = Iterator[tuple[tf.Tensor, tf.Tensor]]


class _BoxAxis:
    """One axis of all the boxes. Only those that are `live`, a `[K, 1]` mask, have samples."""

    def __init__(
        self, low: tf.Tensor, high: tf.Tensor, live: tf.Tensor, size: Size, bins: int, attrs: Attrs
    ) -> None:
        shift, dtype = 0.5 * attrs["aligned"], low.dtype
        start, self._size = low - shift, tf.cast(size, dtype)
        extent = (high - shift) - start
        self._width = (extent if attrs["aligned"] else tf.maximum(extent, 1)) / bins
        self._starts = start + tf.range(bins, dtype=dtype) * self._width
        self._first: Any = 0.0
        # The most samples that a bin may have inside the image.
        self.count = ratio = attrs["sampling_ratio"]
        samples = tf.constant(ratio, dtype) if ratio > 0 else tf.math.ceil(self._width)
        # XLA fails on a product with the mask where it learns the number of boxes at run time.
        self._samples = tf.where(live, samples, tf.zeros([], dtype))
        self._divisor = tf.maximum(self._samples, 1)
        if ratio <= 0:
            step = tf.maximum(self._width / self._divisor, 0.5)
            self._first = tf.maximum(tf.floor((-1 - self._starts) / step) - 1, 0)
            end = tf.minimum(tf.math.ceil((self._size - self._starts) / step) + 1, self._samples)
            most = tf.maximum(tf.reduce_max(end - self._first), 0)
            self.count = tf.cast(tf.minimum(most, 2 * self._size + 6), tf.int32)

    def taps(self, number: Size) -> _Taps:
        """The `[K, bins]` pixels and weights on either side of each bin's sample `number`."""
        sample = self._first + tf.cast(number, self._starts.dtype)
        position = self._starts + (sample + 0.5) * self._width / self._divisor
        counts = (sample < self._samples) & (position >= -1) & (position <= self._size)
        share = tf.cast(counts, position.dtype) / self._divisor
        inside = tf.minimum(tf.maximum(position, 0), self._size - 1)
        whole = tf.floor(inside)
        pixel, fraction = tf.cast(whole, tf.int64), inside - whole
        yield pixel, (1 - fraction) * share
        yield pixel + 1, fraction * share


@primitive
def roi_align(x: tf.Tensor, boxes: tf.Tensor, attrs: Attrs, name: str | None) -> tf.Tensor:
    op, layout = "roi_align", attrs["data_format"]
    image = to_channels_last(widened(with_rank(op, "input", x, 4)), layout)
    boxes = tf.stop_gradient(with_shape(op, "boxes", boxes, [None, 5]))
    batch, height, width, channels = dims(image)
    pixels, (rows, columns) = batch * height * width, attrs["output_size"]

    # 0 for a finite box, and otherwise NaN.
    checked = tf.concat([boxes[:, :1], boxes[:, 3:] - boxes[:, 1:3]], 1)
    poison = tf.reduce_sum(checked - checked, 1, keepdims=True)
    index = boxes[:, :1]
    live = tf.equal(poison, 0) & (index > -1) & (index < tf.cast(batch, index.dtype))
    index, x1, y1, x2, y2 = tf.split(tf.where(live, boxes, tf.zeros([], boxes.dtype)), 5, 1)
    down = _BoxAxis(y1, y2, live & (height > 0), height, rows, attrs)
    across = _BoxAxis(x1, x2, live & (width > 0), width, columns, attrs)
    first_row = tf.cast(index, tf.int64) * as_index(height)

    def taps(turn: Size) -> _Taps:
        """`[K, rows, columns]` rows of the table, and their weights with an axis for channels."""
        pairs = itertools.product(down.taps(turn // across.count), across.taps(turn % across.count))
        for (y, of_row), (column, of_column) in pairs:
            weight = of_row[:, :, None] * of_column[:, None]
            pixel = ((first_row + y) * as_index(width))[:, :, None] + column[:, None]
            yield tf.where(weight > 0, pixel, tf.cast(pixels, tf.int64)), weight[..., None]

    def gathered(table: tf.Tensor) -> tf.Tensor:
        def add(turn: Size, sums: tf.Tensor) -> tf.Tensor:
            return sum((tf.gather(table, at) * weight for at, weight in taps(turn)), sums)

        zeros = tf.zeros([dims(boxes)[0], rows, columns, channels], table.dtype)
        return _repeated(add, zeros, down.count * across.count)

    def scattered(grad: tf.Tensor) -> tf.Tensor:
        def add(turn: Size, table: tf.Tensor) -> tf.Tensor:
            for at, weight in taps(turn):
                table = tf.tensor_scatter_nd_add(table, at[..., None], grad * weight)
            return table

        zeros = tf.zeros([pixels + 1, channels], grad.dtype)
        # The scatter refuses a table without channels.
        return zeros if zeros.shape[1] == 0 else _repeated(add, zeros, down.count * across.count)

    table = tf.pad(tf.reshape(image, [pixels, channels]), [[0, 1], [0, 0]])
    y = _linear(gathered, scattered, table) if recorded(x) else gathered(table)
    return tf.cast(from_channels_last(y + poison[:, :, None, None], layout), x.dtype)


def _repeated(step: Callable[[Size, tf.Tensor], tf.Tensor], start: tf.Tensor, turns: Size) -> Any:
    if known(turns) and turns <= _UNROLLED_SAMPLES:
        for turn in range(turns):
            start = step(turn, start)
        return start
    return tf.while_loop(
        lambda turn, _: turn < turns,
        lambda turn, value: (turn + 1, tf.ensure_shape(step(turn, value), start.shape)),
        (0, start),
        parallel_iterations=1,
    )[1]


def _linear(forward: _Map, adjoint: _Map, x: tf.Tensor) -> tf.Tensor:
    """`forward(x)`, with a gradient that keeps nothing from the turns of the loop."""

    @tf.custom_gradient
    def mapped(x: tf.Tensor) -> tuple[tf.Tensor, _Map]:
        return forward(tf.stop_gradient(x)), lambda grad: _linear(adjoint, forward, grad)

    return mapped(tf.convert_to_tensor(x))
