"""Norms, softmax and losses."""

import torch
from torch import nn, randn

from benchmarks.sweeping.program import (
    Case,
    Size,
    program,
)

_ROWS = Size(1, 1 << 16)
_WIDTH = Size(4, 1 << 14)


@program(m=_ROWS, n=_WIDTH, varies="m")
def layer_norm(m: int, n: int) -> Case:
    return nn.LayerNorm(n), randn(m, n)


@program(m=_ROWS, n=_WIDTH, varies="m")
def rms_norm(m: int, n: int) -> Case:
    def norm(x: torch.Tensor, scale: torch.Tensor) -> torch.Tensor:
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * scale

    return norm, randn(m, n), randn(n)


@program(
    b=Size(1, 64),
    c=(8, 32, 96, 320),
    side=Size(4, 256),
    kind=("batch", "group", "instance"),
    varies="b",
    tensors="b*c*side*side",
)
def image_norm(b: int, c: int, side: int, kind: str) -> Case:
    layers = {
        "batch": nn.BatchNorm2d(c),
        "group": nn.GroupNorm(8, c),
        "instance": nn.InstanceNorm2d(c, affine=True),
    }
    return layers[kind], randn(b, c, side, side)


@program(m=_ROWS, n=Size(2, 1 << 17), axis=(0, 1, 1), varies="m")
def softmax(m: int, n: int, axis: int) -> Case:
    return nn.Softmax(axis), randn(m, n)


@program(m=_ROWS, n=Size(2, 1 << 16), varies="m")
def cross_entropy(m: int, n: int) -> Case:
    return nn.CrossEntropyLoss(), randn(m, n), torch.randint(n, (m,))
