"""Elementwise arithmetic, and moves of data."""

import torch
from torch import nn, randn
from torch.nn import functional as F

from benchmarks.sweeping.program import (
    Case,
    Size,
    program,
)

_LENGTH = Size(16, 1 << 24)
_SIDE = Size(2, 1 << 16)


@program(
    n=_LENGTH,
    kind=("relu", "gelu", "silu", "tanh", "softplus", "mish"),
    varies="n",
)
def activation(n: int, kind: str) -> Case:
    return lambda x: getattr(F, kind)(x), randn(n)


@program(
    n=_LENGTH, kind=("exp", "log", "sin", "sqrt", "atan", "erf"), varies="n"
)
def math(n: int, kind: str) -> Case:
    return lambda x: getattr(torch, kind)(x), torch.rand(n) + 0.5


@program(m=_SIDE, n=_SIDE, varies="m")
def broadcast(m: int, n: int) -> Case:
    return (
        lambda x, row, column: torch.where(x > 0, x * row, x + column),
        randn(m, n),
        randn(n),
        randn(m, 1),
    )


@program(
    h=Size(1, 32), n=Size(1, 4096), d=(32, 64, 128), varies="n", tensors="h*n*d"
)
def rotary(h: int, n: int, d: int) -> Case:
    def rotate(x: torch.Tensor, angle: torch.Tensor) -> torch.Tensor:
        turned = torch.cat((-x[..., d // 2 :], x[..., : d // 2]), -1)
        return x * angle.cos() + turned * angle.sin()

    return rotate, randn(h, n, d), randn(n, d)


@program(b=Size(1, 256), m=_SIDE, n=_SIDE, varies="m")
def transpose(b: int, m: int, n: int) -> Case:
    return lambda x: x.transpose(1, 2).contiguous(), randn(b, m, n)


@program(
    m=_SIDE,
    n=_SIDE,
    parts=(2, 3, 8),
    axis=(0, 1),
    varies="m",
    tensors="m*n*parts",
)
def concatenate(m: int, n: int, parts: int, axis: int) -> Case:
    return lambda *xs: torch.cat(xs, axis), *(randn(m, n) for _ in range(parts))


@program(
    c=Size(1, 256),
    side=Size(4, 512),
    mode=("nearest", "bilinear"),
    varies="side",
    tensors="c*side*side",
    elements=1 << 22,
)
def upsample(c: int, side: int, mode: str) -> Case:
    return nn.Upsample(scale_factor=2, mode=mode), randn(1, c, side, side)
