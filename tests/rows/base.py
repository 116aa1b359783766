"""What a row of the op table is, and the random inputs that rows share."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np
import tensorflow as tf
from scipy import ndimage

import tf_ops

FLOATS = ["float32", "float64", "float16", "bfloat16"]
REALS = [*FLOATS, *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))]
LAYOUTS = ["channels_last", "channels_first"]
# Around the widths of the vectors, packs and tiles.
CHANNELS = [1, 1, 2, 3, 4, 5, 8, 16, 20, 33, 64]
IMAGE = [[1, 4, 4, 2]]


@dataclasses.dataclass(eq=False)
class Case:
    shapes: list  # Channels last.
    options: dict
    spread: int = 0  # If set, the last input is coordinates, this many times as large.
    is_mask: bool = False  # The input has blobs of a few values, among zeros.


@dataclasses.dataclass
class Row:
    name: str
    reference: Callable
    dtypes: list
    small: Case  # Few enough elements for numeric Jacobians.
    large: list  # Several tiles, threads and blocks.
    draw: Callable  # A random Case from a generator.
    layer: Callable | None  # From the small case's options.
    bad: list  # (Case, the argument that the error names, the value that it shows)
    exact: bool = False  # The outputs are selections or copies, with no rounding of their own.
    takes_roots: bool = False  # Exactly in the plugin, but the stock op may miss the last bit.
    filters: tuple = ()  # Inputs that are not images.
    coordinates: tuple = ()  # Inputs that are positions, or go with them. They keep their channels.
    vectors_last: tuple = ()  # Those among them that are the same in every layout.
    composed: bool = False  # Of several ops, so half types are rounded on the way too.
    uses_tf32: bool = False  # A GPU has other kernels for float32 while TF32 is allowed.
    scatters: bool = False  # The portable form does, which on a GPU adds in any order.
    mixes_channels: bool = False  # By TensorFlow's matmul, with the filter as the matrix.
    has_layout: bool = True
    sets_size: bool = False  # The output's spatial size is an argument.
    adapter: Callable | None = None  # Makes the function's results channels-last images.

    def __call__(self, inputs, options, layout="channels_last"):
        """The op's outputs as a list, for channels-last inputs and outputs, run in `layout`."""
        function = self.adapter or getattr(tf_ops, self.name)
        if layout == "channels_last" or not self.has_layout:
            return tf.nest.flatten(function(*inputs, **options))
        rank = len(inputs[0].shape)
        first, last = [0, rank - 1, *range(1, rank - 1)], [0, *range(2, rank), 1]
        fixed = self.filters + self.vectors_last
        inputs = [x if i in fixed else tf.transpose(x, first) for i, x in enumerate(inputs)]
        outputs = function(*inputs, **options, data_format=layout)
        return [tf.transpose(y, last) for y in tf.nest.flatten(outputs)]


def random_array(rng, shape, dtype, ties=False):
    dtype = tf.as_dtype(dtype).as_numpy_dtype
    if dtype == np.bool_:
        return rng.random(shape) < 0.5
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        if ties:
            return rng.choice(np.array([limits.min, 0, 1, limits.max], dtype), shape)
        return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    return (rng.integers(-2, 3, shape) if ties else rng.standard_normal(shape)).astype(dtype)


def random_masks(rng, shape, dtype):
    """From nearly all zeros to none, and from noise to blobs."""
    sizes = [1, *[pick(rng, [1, 2, 3])] * (len(shape) - 2), 1]
    field = ndimage.uniform_filter(rng.random(shape), sizes)
    planes = np.moveaxis(field, -1, 1).reshape(shape[0] * shape[-1], math.prod(shape[1:-1]))
    shares = [pick(rng, [0, 0.001, 0.3, 0.3, 0.5, 0.8]) for _ in planes]
    limits = np.reshape(
        [*map(np.quantile, planes, shares)], [shape[0], *[1] * (len(shape) - 2), shape[-1]]
    )
    blobs = (field >= limits) * np.where(field > 0.62, 2, 1)
    return blobs.astype(tf.as_dtype(dtype).as_numpy_dtype)


def arrays(case, dtype="float32", seed=0, ties=False):
    rng = np.random.default_rng(seed)
    if case.is_mask:
        return [random_masks(rng, shape, dtype) for shape in case.shapes]
    inputs = [random_array(rng, shape, dtype, ties) for shape in case.shapes]
    if case.spread:
        inputs[-1] = ((inputs[-1] + 1) * case.spread).astype(inputs[0].dtype)
    return inputs


def tensors(case, dtype="float32", seed=0):
    return [tf.constant(x) for x in arrays(case, dtype, seed)]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_shape(rng, rank):
    widest = {1: [90], 2: [14, 45], 3: [6, 8, 20]}[rank]
    sizes = [int(rng.integers(1, n + 1)) for n in widest]
    return [int(rng.integers(1, 6)), *sizes, pick(rng, CHANNELS)]


def random_window(rng, rank, dilated):
    """A shape, a window's size, and its other options."""
    shape = random_shape(rng, rank)
    ksize = rng.integers(1, pick(rng, [3, 4, 4, 8 - rank]), rank).tolist()
    options = {"strides": rng.integers(1, pick(rng, [2, 3, 5]), rank).tolist()}
    steps = rng.integers(1, pick(rng, [2, 5]) if dilated else 2, rank).tolist()
    spans = [(k - 1) * d + 1 for k, d in zip(ksize, steps, strict=True)]
    explicit = [rng.integers(0, span, 2).tolist() for span in spans]
    options["padding"] = pick(rng, ["SAME", "VALID", explicit])
    if options["padding"] != "SAME":
        for axis, span in enumerate(spans):
            pads = sum(explicit[axis]) if options["padding"] is explicit else 0
            shape[axis + 1] = max(shape[axis + 1], span - pads)
    return shape, ksize, {**options, "dilations": steps} if dilated else options
