"""What docs/porting.md says about PyTorch and kornia."""

import numpy as np
import pytest
import tensorflow as tf

import tf_ops
from tests.checks import assert_close, assert_equal, gradients_of
from tf_ops import morphology

torch = pytest.importorskip("torch")
F = torch.nn.functional
FIRST = dict(data_format="channels_first")
each_rank = pytest.mark.parametrize("rank", [1, 2, 3])


def random(*shape):
    return torch.from_numpy(np.random.default_rng(sum(shape)).standard_normal(shape, np.float32))


def numpy(tensors):
    return [x.numpy() for x in tensors]


@each_rank
@pytest.mark.parametrize("ceil_mode", [False, True])
def test_pools(rank, ceil_mode):
    x = random(2, 3, *[8] * rank)
    theirs = getattr(F, f"max_pool{rank}d")(x, 3, 2, 1, 2, ceil_mode, return_indices=True)
    options = dict(ceil_mode=ceil_mode, **FIRST)
    assert_equal(
        tf_ops.max_pool_with_argmax(x.numpy(), 3, 2, 1, dilations=2, **options), numpy(theirs)
    )
    theirs = getattr(F, f"avg_pool{rank}d")(x, 3, 2, 1, ceil_mode)
    ours = tf_ops.avg_pool(x.numpy(), 3, 2, 1, count_include_pad=True, **options)
    assert_close(ours, theirs.numpy())


@each_rank
def test_unpool(rank):
    x = random(2, 3, *[7] * rank)
    pooled = getattr(F, f"max_pool{rank}d")(x, 2, return_indices=True)
    theirs = getattr(F, f"max_unpool{rank}d")(*pooled, 2, output_size=x.shape)
    assert_equal(tf_ops.max_unpool(*numpy(pooled), x.shape, **FIRST), theirs.numpy())


@each_rank
def test_adaptive_pools(rank):
    x, size = random(2, 3, *[7] * rank), [3, 9, None][:rank]
    theirs = getattr(F, f"adaptive_max_pool{rank}d")(x, size, return_indices=True)
    ours = tf_ops.adaptive_max_pool(x.numpy(), size, return_indices=True, **FIRST)
    assert_equal(ours, numpy(theirs))
    theirs = getattr(F, f"adaptive_avg_pool{rank}d")(x, size)
    assert_close(tf_ops.adaptive_avg_pool(x.numpy(), size, **FIRST), theirs.numpy())


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
def test_pad(mode):
    x, (left, right, top, bottom) = random(2, 3, 6, 7), (1, 2, 3, -1)
    ours = tf_ops.pad(x.numpy(), [(top, bottom), (left, right)], mode, **FIRST)
    assert_equal(ours, F.pad(x, (left, right, top, bottom), mode).numpy())


def grid_sample(image, positions, padding_mode="zeros"):
    """At `positions`, `[N, H, W, 2]` in pixels."""
    last = torch.tensor([image.shape[3] - 1, image.shape[2] - 1])
    return F.grid_sample(image, 2 * positions / last - 1, "bilinear", padding_mode, True)


def pixel_grid(height, width):
    return torch.stack(torch.meshgrid(torch.arange(width), torch.arange(height), indexing="xy"))


@pytest.mark.parametrize(("theirs", "ours"), [("zeros", "zeros"), ("border", "edge")])
def test_warp_is_grid_sample(theirs, ours):
    image, flow = random(2, 3, 6, 7).double(), 3 * random(2, 2, 6, 7).double()
    expected = grid_sample(image, (pixel_grid(6, 7) + flow).permute(0, 2, 3, 1), theirs)
    assert_close(tf_ops.warp(*numpy([image, flow]), border=ours, **FIRST), expected.numpy())


def test_the_lookup_samples_a_pyramid_of_all_pairs():
    """As RAFT does, whose first offset axis moves x."""
    a, b = random(2, 5, 6, 9).double().split(1)
    coords = pixel_grid(6, 9) + 2 * random(1, 2, 6, 9).double()
    volume = torch.einsum("nchw,ncij->nhwij", a, b).reshape(-1, 1, 6, 9) / 5**0.5
    offsets = pixel_grid(3, 3).permute(2, 1, 0) - 1
    centres, levels = coords.permute(0, 2, 3, 1).reshape(-1, 1, 1, 2), []
    for level in range(2):
        levels.append(grid_sample(volume, centres / 2**level + offsets).reshape(1, 6, 9, 9))
        volume = F.avg_pool2d(volume, 2)
    ours = tf_ops.correlation_lookup(*numpy([a, b, coords]), 1, levels=2, **FIRST)
    assert_close(ours, torch.cat(levels, -1).permute(0, 3, 1, 2).numpy())


KORNIA = dict(
    dilation=morphology.dilate,
    erosion=morphology.erode,
    opening=morphology.opening,
    closing=morphology.closing,
    gradient=morphology.gradient,
    top_hat=morphology.white_tophat,
    bottom_hat=morphology.black_tophat,
)


@pytest.mark.parametrize("name", KORNIA)
@pytest.mark.parametrize("border", ["geodesic", "constant", "reflect", "replicate", "circular"])
def test_kornia(name, border):
    theirs = getattr(pytest.importorskip("kornia").morphology, name)
    x, heights = random(2, 3, 8, 9), random(3, 4)
    kernel = torch.tensor([[1.0, 1, 0, 0], [0, 1, 1, 1], [1, 0, 1, 0]])
    for corner, origin in [(None, 0), ([0, 1], [0 - 3 // 2, 1 - 4 // 2])]:
        ours = KORNIA[name](
            x.numpy(),
            kernel.numpy(),
            structure=heights.numpy(),
            origin=origin,
            border=border.replace("geodesic", "ignore"),
            **FIRST,
        )
        assert_equal(ours, theirs(x, kernel, heights, corner, border).numpy())


def assert_same_values_and_gradients(ours, theirs, inputs):
    """In float64. `ours` takes channels first."""
    leaves = [torch.tensor(x, requires_grad=True) for x in inputs]
    y = theirs(*leaves)
    wanted = [y.detach(), *torch.autograd.grad(y.sin().sum(), leaves)]
    got = [ours(*inputs), *gradients_of(lambda *xs: tf.sin(ours(*xs)))(*map(tf.constant, inputs))]
    for result, expected in zip(got, wanted, strict=True):
        np.testing.assert_allclose(result, expected, atol=1e-10, strict=True)


@pytest.mark.parametrize(
    ("rank", "mode"),
    [(2, "bilinear"), (2, "nearest"), (2, "bicubic"), (3, "bilinear"), (3, "nearest")],
)
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("align_corners", [False, True])
def test_grid_sample(rank, mode, padding_mode, align_corners):
    rng, options = np.random.default_rng(0), (mode, padding_mode, align_corners)
    x = rng.standard_normal([2, 3, *[4, 8, 1][:rank]])
    grid = rng.uniform(-4, 4, [2, *[7] * rank, rank])
    assert_same_values_and_gradients(
        lambda *xs: tf_ops.grid_sample(*xs, *options, **FIRST),
        lambda *xs: F.grid_sample(*xs, *options),
        [x, grid],
    )
    ties = np.round(grid * 4) / 4
    theirs = F.grid_sample(torch.tensor(x), torch.tensor(ties), *options)
    assert_close(tf_ops.grid_sample(x, ties, *options, **FIRST), theirs.numpy())


@pytest.mark.parametrize("size", [(4, 5), (3, 2, 6)])
@pytest.mark.parametrize("align_corners", [False, True])
def test_affine_grid(size, align_corners):
    assert_same_values_and_gradients(
        lambda theta: tf_ops.affine_grid(theta, size, align_corners),
        lambda theta: F.affine_grid(theta, (2, 1, *size), align_corners),
        [np.random.default_rng(0).standard_normal([2, len(size), len(size) + 1])],
    )


@pytest.mark.parametrize(
    ("rank", "options"),
    [
        *(
            (rank, dict(mode=mode))
            for rank in (1, 2, 3)
            for mode in ("nearest", "nearest-exact", "area")
        ),
        *(
            (rank, dict(mode=mode, align_corners=corners))
            for rank, mode in [(1, "linear"), (2, "bilinear"), (3, "trilinear"), (2, "bicubic")]
            for corners in (False, True)
        ),
        *(
            (2, dict(mode=mode, align_corners=corners, antialias=True))
            for mode in ("bilinear", "bicubic")
            for corners in (False, True)
        ),
        (2, dict(mode="lanczos", antialias=True)),
    ],
    ids=str,
)
def test_interpolate(rank, options):
    if options["mode"] == "lanczos" and "lanczos" not in F.interpolate.__doc__:
        pytest.skip("this PyTorch has no Lanczos resizing")
    x = random(2, 3, *[14, 9, 6][:rank])
    sizes = [dict(size=size[:rank]) for size in [(46, 4, 6), (3, 20, 1), (1, 2, 13)]]
    # With the last two, PyTorch's nearest depends on the layout and the size, except in 1-D.
    factors = [2, 0.5, 0.37, 1.7, 1.05, 2.05][
        : 4 if options["mode"] == "nearest" and rank > 1 else 6
    ]
    for scaling in sizes + [dict(scale_factor=factor) for factor in factors]:
        theirs = F.interpolate(x, **scaling, **options).numpy()
        ours = tf_ops.interpolate(x.numpy(), **scaling, **options, **FIRST)
        # PyTorch finds the positions in float32.
        np.testing.assert_allclose(ours, theirs, atol=2e-5, strict=True, err_msg=str(scaling))
