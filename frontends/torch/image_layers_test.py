"""Layers that slide over images or resample them, against eager."""

import itertools

import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.nn import functional as F

from frontends.torch import testing
from frontends.torch.testing import randoms

aten = torch.ops.aten


@pytest.fixture
def decompose():
    """Decomposing gives other operators, which have tests of their own."""
    return False


def test_transposed_convolutions(check):
    def model(x, w, bias):
        image, filters = x[:, :, 0], w[:, :, 0]
        return (
            F.conv_transpose3d(x, w, bias[:3], (1, 2, 3), (0, 1, 1), (0, 1, 2)),
            F.conv_transpose2d(image, filters, bias[:3]),
            F.conv_transpose2d(image, filters, bias, 1, (1, 0), 0, 2, (1, 2)),
            F.conv_transpose2d(image, filters, None, 1, (0, 2)),
            F.conv_transpose2d(image, filters, bias, 2, 1, 1, 2),
            F.conv_transpose2d(image, filters, None, (2, 3), 1, 2, 1, 3),
            F.conv_transpose2d(image[0], filters[:, :1], None, 4, groups=4),
            F.conv_transpose1d(
                x[:, :, 0, 0], w[:, :, 0, 0], None, 2, dilation=2
            ),
        )

    check(model, *randoms((2, 4, 2, 5, 6), (4, 3, 2, 3, 2), (6,)))


def test_a_convolution_of_no_channels(check):
    check(F.conv2d, *randoms((2, 0, 4, 4), (3, 0, 2, 2), (3,)))


def test_columns(check):
    def model(x):
        window = ((2, 3), (2, 1), (1, 0), (1, 2))
        columns = F.unfold(x, *window)
        return (
            columns,
            F.fold(columns, (6, 8), *window),
            F.fold(F.unfold(x[0], 3, 1, 1, 2), (6, 8), 3, 1, 1, 2),
        )

    check(model, torch.randn(2, 3, 6, 8))


def test_pools_with_indices(check):
    def model(x):
        y, indices = F.max_pool2d(x, 2, return_indices=True)
        return (
            F.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True),
            F.max_pool1d(x[0], 2, 1, 1, 2, return_indices=True),
            F.max_pool3d(x, 2, 1, return_indices=True),
            F.adaptive_max_pool1d(x[0], 3, return_indices=True),
            F.adaptive_max_pool2d(x, (4, 9), return_indices=True),
            F.adaptive_max_pool3d(x, 2, return_indices=True),
            F.max_unpool2d(y, indices, 2, output_size=(6, 7)),
        )

    x = torch.randint(4, (2, 3, 6, 7)).float()
    x[0, 0, :3] = -torch.inf
    x[0, 1, 1, 1:4] = torch.nan
    check(model, x)


@pytest.mark.parametrize(
    "options",
    [
        {"mode": "nearest"},
        {"mode": "nearest-exact"},
        {"mode": "bilinear"},
        {"mode": "bicubic"},
        {"mode": "bilinear", "antialias": True},
        {"mode": "bicubic", "antialias": True},
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
def test_interpolation(check, options):
    def model(x):
        corners = [None] if "nearest" in options["mode"] else [False, True]
        # At 26 to 22 and 14 to 46, float32 positions fall short of integers.
        targets = [{"size": size} for size in ((22, 46), (1, 3), (26, 28))]
        targets += [{"scale_factor": s} for s in ((1.7, 0.6), (2**0.5, 3))]
        if "nearest" not in options["mode"]:
            targets.append({"scale_factor": 1.02})
        return [
            F.interpolate(x, align_corners=align, **target, **options)
            for align in corners
            for target in targets
        ]

    check(model, torch.randn(1, 2, 26, 14), atol=3e-5)


def test_interpolation_of_other_ranks(check):
    def model(x):
        return (
            F.interpolate(x, (3, 7, 2), mode="trilinear"),
            F.interpolate(x, scale_factor=3),
            F.interpolate(x[0, 0], 9, mode="linear", align_corners=True),
            F.interpolate(x[0, 0], 3, mode="nearest-exact"),
            F.interpolate(x[0], (3, 2), mode="area"),
            aten.upsample_bilinear2d(x[0], (6, 7), False, 1.6, 1.5),
        )

    check(model, torch.randn(1, 2, 2, 4, 5))


def test_images_of_any_size(path):
    def model(x, w):
        return (
            F.interpolate(x, scale_factor=2),
            F.interpolate(x, scale_factor=3, mode="bilinear"),
            F.interpolate(x, (5, 6)),
            F.interpolate(x, (5, 6), mode="bicubic", align_corners=True),
            F.pad(x, (1, 2, 2, 1), "reflect"),
            F.conv_transpose2d(x, w, None, 2, 1, 1),
        )

    sizes = {2: Dim("height", min=4, max=30), 3: Dim("width", min=4, max=30)}
    w = torch.randn(2, 3, 3, 3)
    testing.export(
        model, [torch.randn(1, 2, 8, 9), w], path, dynamic_shapes=(sizes, None)
    )
    for size in ((4, 17), (11, 6)):
        testing.assert_matches(path, model, [torch.randn(1, 2, *size), w])


def test_a_scale_that_pytorch_does_not_define(path):
    x = torch.randn(1, 1, 8, 8)
    testing.export(nn.Upsample(scale_factor=1.1), [x], path)
    with pytest.raises(testing.RefusedError, match="disagree"):
        testing.run(path, [x])


def test_sampling(check):
    def model(x, grid, theta):
        flat = [
            F.grid_sample(x[:, :, 0], grid[:, 0, ..., :2], *options)
            for options in itertools.product(
                ("nearest", "bilinear", "bicubic"),
                ("zeros", "border", "reflection"),
                (False, True),
            )
        ]
        return (
            flat,
            F.grid_sample(x, grid, "bilinear", "reflection", True),
            F.affine_grid(theta, (2, 1, 1, 3, 4), align_corners=False),
            F.affine_grid(theta[:, :2, :3], (2, 1, 5, 4), align_corners=True),
        )

    x, grid, theta = randoms((2, 3, 1, 5, 6), (2, 2, 4, 3, 3), (2, 3, 4))
    check(model, x, grid * 1.5, theta)


def test_pads_and_shuffles(check):
    def model(x):
        pads = [
            F.pad(x, amounts, mode)
            for mode in ("reflect", "replicate", "circular")
            for amounts in ((2, 3, 0, 1), (-1, 2, 3, -2), (1, 0, 1, 1, 3, 2))
        ]
        return (
            pads,
            F.pad(x, (1, -2), value=2.5),
            (F.pixel_shuffle(x, 2), F.pixel_unshuffle(x[0], 3)),
            F.channel_shuffle(x, 2),
        )

    check(model, torch.randn(2, 8, 6, 9))
