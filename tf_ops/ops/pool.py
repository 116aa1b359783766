"""Max and average pooling in 1, 2 and 3 dimensions."""

from typing import Any

import tensorflow as tf

from tf_ops import _arguments as args
from tf_ops import raw_ops
from tf_ops._arguments import Attrs, Padding, Sizes, TensorLike
from tf_ops.ops import vectorize, winners
from tf_ops.ops.wiring import WINDOW, Gradients, attrs_of, gradient_of, spatial_size, stock_window

# Where more windows than this hold each pixel, one pass per axis is faster than a single pass.
_MOST_OVERLAP = 32


def max_pool(
    x: TensorLike,
    ksize: Sizes,
    strides: Sizes | None = None,
    padding: Padding = "VALID",
    *,
    dilations: Sizes = 1,
    ceil_mode: bool = False,
    data_format: str = "channels_last",
    name: str | None = None,
) -> tf.Tensor:
    """The maximum of each window: `out[o] = max_k x[o * strides - before + k * dilations]`.

    Padding never wins, NaN always does, and the gradient goes to the first maximum in row-major
    order.

    >>> tf_ops.max_pool([[[1.0], [5.0], [2.0], [3.0]]], 2)[0, :, 0].numpy()
    array([5., 3.], dtype=float32)

    Args:
        x: Floats or integers, `[N, *spatial, C]` with one to three spatial axes.
        ksize: The window's size: an int, one for each spatial axis, or one for each axis.
        strides: The step between windows, by default `ksize`.
        padding: "SAME", "VALID", an int, or an int or `(before, after)` for each axis. Each amount
            is smaller than the window.
        dilations: The step between a window's taps.
        ceil_mode: Whether to keep a last window that hangs over the end, as PyTorch does.
        data_format: "channels_last", "channels_first", or letters such as "NCHW".
        name: A name for the op.
    """
    x = args.tensor("max_pool", "x", x, args.REALS)
    attrs = _attrs("max_pool", x, ksize, strides, padding, dilations, ceil_mode, data_format)
    for step in _passes(attrs):
        if winners.wanted(x):
            dtype = winners.winner_type(step["ksize"])
            x = raw_ops.MaxPoolWithWinners(x, Twinner=dtype, name=name, **step)[0]
        else:
            x = raw_ops.MaxPool(x, name=name, **step)
    return x


def max_pool_with_argmax(
    x: TensorLike,
    ksize: Sizes,
    strides: Sizes | None = None,
    padding: Padding = "VALID",
    *,
    dilations: Sizes = 1,
    ceil_mode: bool = False,
    data_format: str = "channels_last",
    name: str | None = None,
) -> tuple[tf.Tensor, tf.Tensor]:
    """`max_pool`, and where each maximum is.

    >>> values, indices = tf_ops.max_pool_with_argmax([[[1.0], [5.0], [2.0], [3.0]]], 2)
    >>> indices[0, :, 0].numpy()
    array([1, 3])

    Returns:
        The maxima, and their int64 positions within one channel's plane, `(d * H + h) * W + w`. A
        dilated window that misses the image altogether has position -1.
    """
    op = "max_pool_with_argmax"
    x = args.tensor(op, "x", x, args.REALS)
    attrs = _attrs(op, x, ksize, strides, padding, dilations, ceil_mode, data_format)
    first, *others = _passes(attrs)
    values, indices = raw_ops.MaxPoolWithWinners(x, Twinner=tf.int64, name=name, **first)
    for step in others:
        values, chosen = raw_ops.MaxPoolWithWinners(values, Twinner=tf.int64, name=name, **step)
        # A missing index gathers zero, and must stay -1.
        rank = len(step["ksize"])
        indices = raw_ops.UnpoolGrad(indices + 1, chosen, rank, step["data_format"]) - 1
    return values, indices


def avg_pool(
    x: TensorLike,
    ksize: Sizes,
    strides: Sizes | None = None,
    padding: Padding = "VALID",
    *,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    data_format: str = "channels_last",
    name: str | None = None,
) -> tf.Tensor:
    """The mean of each window. Half types are summed in float32.

    >>> tf_ops.avg_pool([[[2.0], [4.0], [6.0]]], 2, 1, "SAME")[0, :, 0].numpy()
    array([3., 5., 6.], dtype=float32)

    Args:
        x: Floats, `[N, *spatial, C]` with one to three spatial axes.
        count_include_pad: Whether padding counts as zeros in the mean. The overhang of `ceil_mode`
            never does.

    The other arguments are as in `max_pool`.
    """
    x = args.tensor("avg_pool", "x", x, args.FLOATS)
    attrs = _attrs("avg_pool", x, ksize, strides, padding, 1, ceil_mode, data_format)
    include = args.flag("avg_pool", "count_include_pad", count_include_pad)
    return raw_ops.AvgPool(x, count_include_pad=include, name=name, **attrs)


def _attrs(
    op: str,
    x: tf.Tensor,
    ksize: Sizes,
    strides: Sizes | None,
    padding: Padding,
    dilations: Sizes,
    ceil_mode: bool,
    data_format: str,
) -> Attrs:
    rank = args.spatial_rank(op, "x", x, data_format, ksize, strides)
    size = args.sizes(op, "ksize", ksize, rank, args.layout(op, data_format, rank))
    strides = ksize if strides is None else strides
    window = args.window(op, rank, data_format, strides, padding, dilations, ceil_mode)
    return {"ksize": size, **window}


def _passes(attrs: Attrs) -> list[Attrs]:
    """The window whole, or one axis at a time; last axis first keeps the rule for ties."""
    overlap = 1.0
    for size, stride in zip(attrs["ksize"], attrs["strides"], strict=True):
        overlap *= size / stride
    if overlap <= _MOST_OVERLAP:
        return [attrs]
    passes = []
    for axis in reversed(range(len(attrs["ksize"]))):
        step = {
            key: [value if i == axis else 1 for i, value in enumerate(attrs[key])]
            for key in ("ksize", "strides", "dilations")
        }
        pads = [pad if i // 2 == axis else 0 for i, pad in enumerate(attrs["explicit_paddings"])]
        if step["ksize"][axis] > 1 or step["strides"][axis] > 1 or any(pads):
            passes.append({**attrs, **step, "explicit_paddings": pads})
    return passes


def scatter(grad: tf.Tensor, x: tf.Tensor, won: Any, ksize: list[int], window: Attrs) -> tf.Tensor:
    """Sends `grad` back to the maxima of `x`, which are found again if `won` is None."""
    if won is None:
        won = raw_ops.MaxPoolWithWinners(x, ksize, Twinner=winners.winner_type(ksize), **window)[1]
    sizes = args.host_ints(tuple(ksize)), spatial_size(x, window)
    return raw_ops.WinnerScatter(grad, won, *sizes, **window)


@gradient_of("MaxPool")
def _max_gradient(op: tf.Operation, grad: tf.Tensor) -> tf.Tensor:
    return scatter(grad, op.inputs[0], None, op.get_attr("ksize"), attrs_of(op, *WINDOW))


@gradient_of("MaxPoolWithWinners")
def _max_with_winners_gradient(op: tf.Operation, grad: tf.Tensor, _: Any) -> tf.Tensor:
    return scatter(grad, op.inputs[0], op.outputs[1], op.get_attr("ksize"), attrs_of(op, *WINDOW))


@gradient_of("MaxPool3DGradGrad")
def _grad_grad_gradient(op: tf.Operation, grad: tf.Tensor) -> Gradients:
    x, pooled, _ = op.inputs
    first = attrs_of(op, "data_format")["data_format"] == "NCDHW"
    window = stock_window(op, None, args.FIRST if first else args.LAST)
    ksize = op.get_attr("ksize")[2:] if first else op.get_attr("ksize")[1:-1]
    return tf.zeros_like(x), tf.zeros_like(pooled), scatter(grad, x, None, ksize, window)


@gradient_of("AvgPool")
def _avg_gradient(op: tf.Operation, grad: tf.Tensor) -> tf.Tensor:
    attrs = attrs_of(op, "ksize", "count_include_pad", *WINDOW)
    return raw_ops.AvgPoolGrad(grad, spatial_size(op.inputs[0], attrs), **attrs)


@gradient_of("AvgPoolGrad")
def _avg_adjoint_gradient(op: tf.Operation, grad: tf.Tensor) -> Gradients:
    return raw_ops.AvgPool(grad, **attrs_of(op, "ksize", "count_include_pad", *WINDOW)), None


vectorize.register("MaxPool", "MaxPoolWithWinners", "MaxPool3DGradGrad", "AvgPool", "AvgPoolGrad")
