"""tf_ops and stock TensorFlow, each as a graph and under XLA."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

import tf_ops
from benchmarks import compositions
from benchmarks.deformable import Attention, Convolution, Rois
from benchmarks.masks import Masks, Median
from benchmarks.peer import Function, Peer, Run, placed
from benchmarks.workloads import Workload


def _copy(x: tf.Tensor) -> tf.Tensor:
    """DeepCopy has no GPU kernel for bool, so the identity brings its result back to the device."""
    return tf.identity(tf.raw_ops.DeepCopy(x=x))


class _TensorFlow(Peer):
    raw_ops: Any

    @property
    def jit(self) -> bool:
        return self.name.endswith("-xla")

    def grad_grad(self, w: Workload) -> Function:
        sizes = dict(ksize=[1, *[w.window] * 3, 1], strides=[1, *[w.stride] * 3, 1], padding="SAME")
        return lambda x, y, grad: self.raw_ops.MaxPool3DGradGrad(
            orig_input=x, orig_output=y, grad=grad, **sizes
        )

    def prepare(self, function: Function, step: bool, arrays: list[np.ndarray], copies: int) -> Run:
        def once(*xs: tf.Tensor) -> list[tf.Tensor]:
            if not step:
                return list(tf.nest.flatten(function(*xs)))
            with tf.GradientTape() as tape:
                tape.watch(xs[:-1])
                y, *rest = tf.nest.flatten(function(*xs[:-1]))
            return [y, *tape.gradient(y, xs[:-1], xs[-1]), *rest]

        with tf.device(self.device):
            first = [placed(array, tf.identity) for array in arrays]
            sets = [first, *([_copy(x) for x in first] for _ in range(copies - 1))]
            # Captured, because Python takes over 10 µs to check each argument.
            call = tf.function(
                lambda: [once(*map(tf.convert_to_tensor, xs)) for xs in sets],
                jit_compile=self.jit,
                autograph=False,
            ).get_concrete_function()

        def run() -> Any:
            with tf.device(self.device):
                return call()[0]

        return run

    def wait(self, results: Sequence[Any]) -> None:
        tf.test.experimental.sync_devices()

    def peak_bytes(self, run: Run) -> int | None:
        device = f"{self.device}:0"
        if self.device == "CPU" and os.environ["TF_ENABLE_ONEDNN_OPTS"] != "1":
            return None  # Only oneDNN's allocator keeps count.
        tf.config.experimental.reset_memory_stats(device)
        before = tf.config.experimental.get_memory_info(device)["current"]
        self.wait(run())
        return max(tf.config.experimental.get_memory_info(device)["peak"] - before, 0) or None


def _disk_by_heights(w: Workload) -> Function:
    """A flat disk as a filter whose other taps are too low to win."""
    heights = np.float32(np.where(w.disk, 0, -256)[..., None].repeat(w.shape[-1], -1))
    return lambda x: tf.cast(_dilation2d(tf.cast(x, tf.float32), heights), x.dtype)


class Ours(_TensorFlow):
    raw_ops = tf_ops.raw_ops

    def function(self, w: Workload) -> Function:
        if isinstance(w, Convolution):
            return lambda x, offsets, f, mask: tf_ops.deform_conv2d(x, offsets, f, mask=mask)
        if isinstance(w, Attention):
            return lambda value, *xs: tf_ops.deformable_attention(value, w.spatial_shapes, *xs)
        if isinstance(w, Rois):
            with tf.device(self.device):
                boxes = tf.identity(w.rois())
            return lambda x: tf_ops.roi_align(x, boxes, w.output_size, sampling_ratio=2)
        if w.op == "correlation":
            return lambda a, b: tf_ops.correlation(
                a, b, offsets=w.offsets, groups=w.groups, data_format=w.data_format
            )
        if w.op == "label":  # A graph would copy an int32 result to the host.
            return lambda x: tf.bitcast(tf_ops.morphology.label(x), tf.uint32)
        if isinstance(w, Masks):
            return tf_ops.morphology.distance_transform
        if isinstance(w, Median):
            median = tf_ops.morphology.median
            return lambda x: median(x, w.window, border="edge", data_format=w.data_format)
        if w.op == "warp":
            return tf_ops.warp
        if w.motion:
            return lambda x, grid: tf_ops.grid_sample(x, grid, data_format=w.data_format)
        if w.size:
            return lambda x: tf_ops.resize(
                x, w.size, w.method, antialias=w.antialias, data_format=w.data_format
            )
        if w.lookups:
            return lambda a, b, coords: compositions.repeated_lookups(
                w, lambda at: tf_ops.correlation_lookup(a, b, at, w.radius, levels=w.levels), coords
            )
        if w.op == "dilation":
            return lambda x, f: tf_ops.dilation2d(x, f, data_format=w.data_format)
        if w.footprint:
            footprint = w.disk if w.footprint == "disk" else w.window
            return lambda x: tf_ops.morphology.dilate(x, footprint, data_format=w.data_format)
        if w.op == "max_unpool":
            with tf.device(self.device):
                indices = tf.identity(w.indices())
            return lambda values: tf_ops.max_unpool(values, indices, w.shape)
        if w.output_size:
            return lambda x: getattr(tf_ops, w.op)(x, w.output_size, data_format=w.data_format)
        if w.op == "pad":
            return lambda x: tf_ops.pad(x, w.pad, w.mode, data_format=w.data_format)
        return lambda x: getattr(tf_ops, w.op)(
            x, w.window, w.stride, w.pad, data_format=w.data_format
        )


class Portable(Ours):
    """Our functions as stock ops, wherever the benchmark has a stock composition for the job."""

    def takes_part(self, w: Workload, mode: str) -> bool:
        return mode != "grad-grad" and not w.torch_alone

    def function(self, w: Workload) -> Function:
        function = super().function(w)

        def in_stock_ops(*xs: tf.Tensor) -> Any:
            with tf_ops.portable():
                return function(*xs)

        return in_stock_ops


def _pad(x: tf.Tensor, rows: int, columns: int, value: float) -> tf.Tensor:
    return tf.pad(x, [[0, 0], [rows, rows], [columns, columns], [0, 0]], constant_values=value)


def _dilation2d(x: tf.Tensor, heights: tf.Tensor) -> tf.Tensor:
    return tf.nn.dilation2d(x, heights, [1] * 4, "SAME", "NHWC", [1] * 4)


def _edge_pad(x: tf.Tensor, w: Workload) -> tf.Tensor:
    for axis in w.spatial_axes:
        whole = (slice(None),) * axis
        x = tf.concat([x[*whole, :1]] * w.pad + [x] + [x[*whole, -1:]] * w.pad, axis)
    return x


def _stock_resize(x: tf.Tensor, w: Workload) -> tf.Tensor:
    """A volume takes two calls: along its depth, and then in its planes."""
    batch, *sizes, channels = w.shape
    method = {"linear": "bilinear", "cubic": "bicubic"}.get(w.method, w.method)
    if w.rank == 3:
        x = tf.reshape(x, [batch, sizes[0], -1, channels])
        x = tf.image.resize(x, [w.size[0], x.shape[2]], method)
        x = tf.reshape(x, [-1, *sizes[1:], channels])
    return tf.reshape(
        tf.image.resize(x, w.size[-2:], method, antialias=w.antialias), w.output_shape
    )


class Stock(_TensorFlow):
    raw_ops = tf.raw_ops

    def mirrored(self, w: Workload) -> bool:
        # "SAME" is stock TensorFlow's fast path, but with a stride it pads the end, not the start.
        return "pool" in w.op and w.stride > 1 and w.pad > 0

    def function(self, w: Workload) -> Function | None:
        if isinstance(w, Masks):
            return None
        if w.torch_alone:
            return None
        if w.size:
            # XLA has no antialiasing.
            has_op = not w.channels_first and not (self.jit and w.antialias)
            return (lambda x: _stock_resize(x, w)) if has_op else None
        if w.op == "correlation":
            return compositions.correlation(w, _pad, tf.reduce_mean, tf.stack, tf.reshape)
        if w.op == "dilation" or w.footprint == "disk":
            if self.jit:  # XLA has no Dilation2D.
                return compositions.dilation(w, _pad, tf.maximum)
            return _disk_by_heights(w) if w.footprint else _dilation2d
        if w.mode == "edge":
            return lambda x: _edge_pad(x, w)
        if w.op == "pad":
            amounts = [[w.pad * (axis in w.spatial_axes)] * 2 for axis in range(w.rank + 2)]
            return lambda x: tf.pad(x, amounts, w.mode)
        # There is no 3-D pooling with indices, so that workload is let off writing them.
        pool = tf.nn.avg_pool if w.op == "avg_pool" else tf.nn.max_pool
        letters = "DHW"[-w.rank :]
        data_format = f"NC{letters}" if w.channels_first else f"N{letters}C"
        padding = "SAME" if w.pad or w.footprint else "VALID"
        return lambda x: pool(x, w.window, w.stride, padding, data_format)
