"""Rows for deformable convolution and attention, and RoIAlign."""

import math

import numpy as np
import tensorflow as tf

import tf_ops
from tests import reference_deformable as reference
from tests.rows.base import CHANNELS, FLOATS, IMAGE, Case, Row, pick, random_shape


def _attention(value, locations, weights, spatial_shapes):
    return tf_ops.deformable_attention(value, spatial_shapes, locations, weights)


def attention_case(batch, spatial_shapes, queries, heads, depth, points):
    samples = [batch, queries, heads, len(spatial_shapes), points]
    value = [batch, sum(map(math.prod, spatial_shapes)), heads, depth]
    return Case([value, [*samples, 2], samples], dict(spatial_shapes=spatial_shapes))


def _draw_attention(rng):
    batch, levels, heads, points = rng.integers(1, 5, 4).tolist()
    shapes = rng.integers(1, 8, [levels, 2]).tolist()
    return attention_case(
        batch, shapes, int(rng.integers(1, 40)), heads, pick(rng, CHANNELS), points
    )


def _convolution(x, offsets, filters, mask, **options):
    return tf_ops.deform_conv2d(x, offsets, filters, mask=mask, **options)


def convolution_case(shape, ksize, count, groups=1, offset_groups=1, **options):
    strides, dilations = (np.array(options.get(name, 1)) for name in ("strides", "dilations"))
    padding, room = options.get("padding", "SAME"), np.array(shape[1:3])
    if padding != "SAME":
        room += (0 if padding == "VALID" else np.sum(padding, 1)) - (
            np.array(ksize) - 1
        ) * dilations
    grid, points = [shape[0], *(-(-room // strides)).tolist()], offset_groups * math.prod(ksize)
    filters = [*ksize, shape[-1] // groups, count]
    return Case([shape, [*grid, 2 * points], filters, [*grid, points]], options)


def _draw_convolution(rng):
    groups, offset_groups = (pick(rng, [1, 1, 2, 3]) for _ in range(2))
    ksize, dilations, strides = (rng.integers(1, n, 2).tolist() for n in (5, 3, 3))
    shape = [int(rng.integers(1, 4)), *rng.integers(7, 12, 2).tolist()]
    shape.append(math.lcm(groups, offset_groups) * pick(rng, [1, 2, 5, 17]))
    padding = pick(rng, ["SAME", "VALID", rng.integers(0, 6, [2, 2]).tolist()])
    options = dict(strides=strides, padding=padding, dilations=dilations)
    return convolution_case(
        shape, ksize, groups * pick(rng, [1, 3]), groups, offset_groups, **options
    )


def _roi_align(x, box, **options):
    """The same box in each image. test_roi_align.py has lists of boxes."""
    x = tf.convert_to_tensor(x)
    batch = x.shape[0] if x.shape.rank and x.shape[0] is not None else tf.shape(x)[0]
    images = tf.cast(tf.range(batch), tf.float32)[:, None]
    boxes = tf.concat([images, tf.zeros_like(images) + tf.cast(box, tf.float32)], 1)
    return tf_ops.roi_align(x, boxes, **options)


def _roi_reference(x, box, **options):
    return reference.roi_align(x, [[n, *box] for n in range(len(x))], **options)


def _draw_roi(rng):
    shape = random_shape(rng, 2)
    # In eighths, which every type of position holds.
    corners = rng.integers(-24, 8 * np.array(shape[2:0:-1]) + 24, [2, 2]) / 8
    box = (np.sort(corners, 0) if rng.integers(6) else corners).ravel().tolist()
    options = dict(output_size=rng.integers(1, 8, 2).tolist(), aligned=bool(rng.integers(2)))
    options |= dict(spatial_scale=pick(rng, [1, 0.7]), sampling_ratio=pick(rng, [-1, 0, 1, 2, 3]))
    return Case([shape], dict(box=box, **options))


def _with_shape(case, number, shape):
    return Case([shape if i == number else s for i, s in enumerate(case.shapes)], case.options)


_PYRAMID = attention_case(1, [[2, 3], [1, 2]], 3, 2, 2, 2)
_WINDOWS = convolution_case([1, 4, 4, 4], [2, 2], 2)
_BOX = dict(box=[0, 0, 2, 2], output_size=2)

ROWS = [
    Row(
        "deformable_attention",
        reference.deformable_attention,
        FLOATS,
        attention_case(2, [[2, 3], [1, 2]], 3, 2, 2, 2),
        [attention_case(2, [[30, 41], [15, 21], [8, 11]], 500, 4, 16, 4)],
        _draw_attention,
        None,
        [
            (_with_shape(_PYRAMID, 0, [1, 8, 4]), "value", "[1, 8, 4]"),
            (_with_shape(_PYRAMID, 0, [1, 9, 2, 2]), "spatial_shapes", "[2, 3, 1, 2]"),
            (_with_shape(_PYRAMID, 1, [1, 3, 3, 2, 2, 2]), "locations", "[1, 3, 3, 2, 2, 2]"),
            (_with_shape(_PYRAMID, 2, [1, 4, 2, 2, 2]), "weights", "[1, 4, 2, 2, 2]"),
            (Case(_PYRAMID.shapes, dict(spatial_shapes=[[2, 4]])), "spatial_shapes", "(1, 2)"),
            (
                Case(_PYRAMID.shapes, dict(spatial_shapes=[[-2, -3], [1, 2]])),
                "spatial_shapes",
                "-2",
            ),
            (attention_case(1, [[1, 1]] * 17, 1, 1, 1, 1), "spatial_shapes", "17"),
            (attention_case(1, [[1, 1]], 1, 1, 1, 0), "locations", "(1, 1, 1, 1, 0, 2)"),
        ],
        coordinates=(1, 2),
        has_layout=False,
        adapter=_attention,
    ),
    Row(
        "deform_conv2d",
        reference.deform_conv2d,
        FLOATS,
        convolution_case([2, 3, 4, 2], [2, 2], 2, offset_groups=2, dilations=[1, 2]),
        [
            convolution_case([2, 20, 31, 24], [3, 3], 8, 1, 3),
            convolution_case([8, 6, 7, 4], [3, 3], 6, 2, 2),
            convolution_case([1, 30, 30, 8], [5, 5], 6, 2, strides=2),
        ],
        _draw_convolution,
        None,
        [
            (_with_shape(_WINDOWS, 0, [4, 4]), "x", "(4, 4)"),
            (_with_shape(_WINDOWS, 1, [1, 4, 3, 8]), "offsets", "[1, 4, 3, 8]"),
            (_with_shape(_WINDOWS, 1, [1, 4, 4, 6]), "offsets", "[6]"),
            (_with_shape(_WINDOWS, 1, [1, 4, 4, 24]), "offsets", "[24]"),
            (_with_shape(_WINDOWS, 2, [2, 2, 4]), "filters", "[2, 2, 4]"),
            (_with_shape(_WINDOWS, 2, [0, 2, 4, 2]), "filters", "[0, 2, 4, 2]"),
            (_with_shape(_WINDOWS, 2, [2, 2, 3, 2]), "filters", "[2, 2, 3, 2]"),
            (_with_shape(_WINDOWS, 2, [2, 2, 2, 3]), "filters", "[2, 2, 2, 3]"),
            (_with_shape(_WINDOWS, 3, [1, 4, 4, 8]), "mask", "[1, 4, 4, 8]"),
            (Case(_WINDOWS.shapes, dict(padding="VALID", dilations=4)), "filters", "[2, 2]"),
            (Case(_WINDOWS.shapes, dict(padding=-1)), "padding", "-1"),
            (Case(_WINDOWS.shapes, dict(strides=0)), "strides", "0"),
        ],
        filters=(2,),
        coordinates=(1, 3),
        composed=True,
        mixes_channels=True,
        adapter=_convolution,
    ),
    Row(
        "roi_align",
        _roi_reference,
        FLOATS,
        Case([[2, 4, 5, 2]], dict(box=[1, -1, 6, 3], output_size=[3, 2], aligned=True)),
        [Case([[3, 60, 90, 70]], dict(box=[3.5, 2, 80, 55], output_size=14))],
        _draw_roi,
        None,
        [
            (Case([[4, 4]], _BOX), "input", "(4, 4)"),
            (Case(IMAGE, _BOX | dict(box=[0, 0, 2])), "boxes", "(1, 4)"),
            (Case(IMAGE, _BOX | dict(output_size=0)), "output_size", "0"),
            (Case(IMAGE, _BOX | dict(output_size=2**25)), "output_size", str(2**25)),
            (Case(IMAGE, _BOX | dict(sampling_ratio=5000)), "sampling_ratio", "5000"),
            (Case(IMAGE, _BOX | dict(spatial_scale=math.inf)), "spatial_scale", "inf"),
            (Case(IMAGE, _BOX | dict(aligned="yes")), "aligned", "yes"),
        ],
        sets_size=True,
        adapter=_roi_align,
    ),
]
