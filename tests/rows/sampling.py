"""Rows for sampling and resizing."""

import tf_ops
from tests import reference_sampling as reference
from tests.rows.base import FLOATS, IMAGE, Case, Row, pick, random_shape

BORDERS = ["zeros", "edge", "reflect", "symmetric", "wrap"]
INTERPOLATIONS = ["linear", "linear", "nearest", "cubic"]


def _sampling_options(rng, rank):
    borders = [pick(rng, BORDERS) for _ in range(rank)]
    return dict(interpolation=pick(rng, INTERPOLATIONS), border=pick(rng, [borders, borders[0]]))


def _with_shared_batch(rng, shapes):
    """Now and then, one of the two has a batch of 1."""
    shared = rng.integers(6)
    return [[1, *shape[1:]] if i == shared else shape for i, shape in enumerate(shapes)]


def _draw_sample(rng):
    rank = int(rng.integers(1, 4))
    shape = random_shape(rng, rank)
    coords = [shape[0], *random_shape(rng, rank)[1:-1], rank]
    shapes = _with_shared_batch(rng, [shape, coords])
    return Case(shapes, _sampling_options(rng, rank), pick(rng, [1, 3, 8]))


def _draw_grid_sample(rng):
    rank = int(rng.integers(2, 4))
    shape = random_shape(rng, rank)
    options = dict(
        mode=pick(rng, ["bilinear", "bilinear", "nearest", "bicubic"]),
        padding_mode=pick(rng, ["zeros", "border", "reflection"]),
        align_corners=bool(rng.integers(2)),
    )
    return Case([shape, [shape[0], *random_shape(rng, rank)[1:-1], rank]], options)


def _flow_case(shape, spread=1, **options):
    return Case([shape, [*shape[:-1], len(shape) - 2]], options, spread)


def _draw_plain_warp(rng, **options):
    return _flow_case(random_shape(rng, 2), pick(rng, [1, 1, 4]), **options)


def _draw_warp(rng):
    if rng.integers(2):
        return _draw_plain_warp(rng, border=pick(rng, BORDERS[:2]))
    rank = int(rng.integers(1, 4))
    return _flow_case(random_shape(rng, rank), pick(rng, [1, 4]), **_sampling_options(rng, rank))


def _splat_case(shape, mode):
    return Case([shape, [*shape[:-1], len(shape) - 2], [*shape[:-1], 1]], dict(mode=mode))


def _draw_splat(rng):
    # A mean of weights with either sign divides by almost nothing, so it has tests of its own.
    return _splat_case(random_shape(rng, int(rng.integers(1, 4))), "sum")


def _draw_resize(rng):
    rank = int(rng.integers(1, 4))
    shape, other = random_shape(rng, rank), random_shape(rng, rank)
    size = [pick(rng, [m, m, m, n, 2 * n]) for n, m in zip(shape[1:-1], other[1:-1], strict=True)]
    method = pick(rng, ["linear", "linear", "nearest", "cubic", "area", "lanczos3"])
    flags = ["antialias", "align_corners"] if method in ("linear", "nearest") else ["antialias"]
    return Case([shape], {"size": size, "method": method, pick(rng, flags): bool(rng.integers(2))})


def _draw_interpolate(rng):
    rank = int(rng.integers(1, 4))
    shape = random_shape(rng, rank)
    mode = pick(rng, ["nearest", "nearest-exact", "linear", "bicubic", "lanczos", "area"])
    options = dict(mode=mode, antialias=mode == "lanczos")
    if mode in ("linear", "bicubic"):
        options |= dict(antialias=bool(rng.integers(2)), align_corners=bool(rng.integers(2)))
    if rng.integers(2):
        return Case([shape], options | dict(size=random_shape(rng, rank)[1:-1]))
    factors = [pick(rng, [0.5, 0.3, 1.7, 3] if n > 3 else [2, 3]) for n in shape[1:-1]]
    return Case([shape], options | dict(scale_factor=factors))


_BAD_FLOWS = [
    (Case([[4, 4], [4, 4, 2]], {}), "image", "4, 4"),
    (Case([[1, 4, 4, 3], [1, 4, 4, 3]], {}), "flow", "1, 4, 4, 3"),
    (Case([[1, 4, 4, 3], [1, 4, 5, 2]], {}), "flow", "1, 4, 5, 2"),
]
_LARGE_FLOWS = [_flow_case([1, 90, 130, 32], 3), _flow_case([3, 120, 161, 3], 2)]

ROWS = [
    Row(
        "sample",
        reference.sample,
        FLOATS,
        Case(
            [[2, 3, 4, 2], [2, 2, 3, 2]], dict(interpolation="cubic", border=["wrap", "zeros"]), 1
        ),
        [
            Case([[2, 40, 50, 19], [2, 70, 90, 2]], {}, 15),
            Case([[2, 12, 20, 30, 1], [2, 20, 30, 41, 3]], dict(border="edge"), 6),
        ],
        _draw_sample,
        None,
        [
            (Case([[4, 4], [4, 2]], {}), "x", "(4, 4)"),
            (Case([*IMAGE, [1, 5, 3]], {}), "coords", "1, 5, 3"),
            (Case([*IMAGE, [2]], {}), "coords", "[2]"),
            (Case([[2, 4, 4, 2], [3, 5, 2]], {}), "coords", "3"),
            (Case([[1, 0, 4, 2], [1, 5, 2]], {}), "x", "1, 0, 4, 2"),
            (Case(IMAGE * 2, dict(border="ignore")), "border", "ignore"),
            (Case(IMAGE * 2, dict(border=["edge"] * 3)), "border", "edge"),
            (Case(IMAGE * 2, dict(interpolation="area")), "interpolation", "area"),
        ],
        coordinates=(1,),
        vectors_last=(1,),
    ),
    Row(
        "grid_sample",
        reference.grid_sample,
        FLOATS,
        Case([[2, 2, 3, 2, 2], [2, 2, 1, 3, 3]], dict(padding_mode="reflection")),
        [Case([[2, 50, 60, 3], [2, 80, 111, 2]], dict(align_corners=True))],
        _draw_grid_sample,
        tf_ops.layers.GridSample,
        [
            (Case([[4, 4], [4, 2]], {}), "input", "(4, 4)"),
            (Case([*IMAGE, [1, 5, 2]], {}), "grid", "(1, 5, 2)"),
            (Case([*IMAGE, [1, 4, 4, 3]], {}), "grid", "(1, 4, 4, 3)"),
            (Case([[2, 4, 4, 2], [3, 4, 4, 2]], {}), "grid", "(3, 4, 4, 2)"),
            (Case(IMAGE * 2, dict(mode="area")), "mode", "area"),
            (Case(IMAGE * 2, dict(padding_mode="wrap")), "padding_mode", "wrap"),
            (Case(IMAGE * 2, dict(align_corners="yes")), "align_corners", "yes"),
        ],
        coordinates=(1,),
        vectors_last=(1,),
    ),
    Row(
        "warp",
        reference.warp,
        FLOATS,
        _flow_case([2, 3, 4, 3], 0, border="zeros"),
        [*_LARGE_FLOWS, _flow_case([2, 12, 20, 31, 3], 1, border="reflect")],
        _draw_warp,
        tf_ops.layers.Warp,
        [
            *_BAD_FLOWS,
            (_flow_case([1, 4, 4, 3], border="other"), "border", "other"),
            (_flow_case([1, 4, 4, 3], interpolation="other"), "interpolation", "other"),
        ],
        coordinates=(1,),
    ),
    Row(
        "dense_image_warp",
        reference.dense_image_warp,
        FLOATS,
        _flow_case([2, 3, 4, 3], 0),
        _LARGE_FLOWS,
        _draw_plain_warp,
        None,
        _BAD_FLOWS,
        coordinates=(1,),
        has_layout=False,
    ),
    Row(
        "splat",
        reference.splat,
        FLOATS,
        _splat_case([2, 3, 4, 2], "sum"),
        [_splat_case([2, 60, 90, 5], "sum")],
        _draw_splat,
        None,
        [
            (Case([[4, 4], [4, 4, 2]], {}), "x", "(4, 4)"),
            (Case([*IMAGE, [1, 4, 5, 2]], {}), "flow", "(1, 4, 5, 2)"),
            (Case(IMAGE * 3, {}), "weights", "(1, 4, 4, 2)"),
            (Case(IMAGE * 2, dict(mode="max")), "mode", "max"),
        ],
        coordinates=(1, 2),
        scatters=True,
    ),
    Row(
        "resize",
        reference.resize,
        FLOATS,
        Case([[2, 3, 5, 2]], dict(size=[4, 3], method="cubic")),
        [
            Case([[2, 33, 41, 24]], dict(size=[70, 129])),
            Case([[2, 200, 301, 3]], dict(size=[47, 64], method="cubic", antialias=True)),
            Case([[1, 12, 20, 30, 1]], dict(size=[40, 50, 121])),
        ],
        _draw_resize,
        tf_ops.layers.Resize,
        [
            (Case([[4, 4]], dict(size=2)), "x", "(4, 4)"),
            (Case([[1, 0, 4, 2]], dict(size=2)), "x", "1, 0, 4, 2"),
            (Case(IMAGE, dict(size=0)), "size", "0"),
            (Case(IMAGE, dict(size=[2, 2, 2])), "size", "[2, 2, 2]"),
            (Case(IMAGE, dict(size=2, method="gaussian")), "method", "gaussian"),
            (
                Case(IMAGE, dict(size=2, method="cubic", align_corners=True)),
                "align_corners",
                "cubic",
            ),
        ],
        sets_size=True,
    ),
    Row(
        "interpolate",
        reference.interpolate,
        FLOATS,
        Case([[2, 3, 4, 2]], dict(size=[5, 3], mode="bilinear")),
        [Case([[2, 50, 61, 16]], dict(scale_factor=2))],
        _draw_interpolate,
        None,
        [
            (Case([[4, 4]], dict(size=2)), "input", "(4, 4)"),
            (Case(IMAGE, {}), "size", "None"),
            (Case(IMAGE, dict(size=2, scale_factor=3)), "size", "3"),
            (Case(IMAGE, dict(scale_factor=0.2)), "scale_factor", "0.2"),
            (Case(IMAGE, dict(scale_factor=[1, 2, 3])), "scale_factor", "[1, 2, 3]"),
            (Case(IMAGE, dict(scale_factor=float("nan"))), "scale_factor", "nan"),
            (Case(IMAGE, dict(size=2, mode="trilinear")), "mode", "trilinear"),
            (Case(IMAGE, dict(size=2, mode="lanczos")), "antialias", "False"),
            (Case(IMAGE, dict(size=2, align_corners=True)), "align_corners", "nearest"),
        ],
        sets_size=True,
    ),
]
