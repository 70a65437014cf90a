"""Reductions along rows, columns and whole tensors."""

import torch
from torch import nn, randn

from benchmarks.sweeping.program import (
    FLOATS,
    INFERENCE,
    INTEGERS,
    Case,
    Size,
    program,
)

_SIDE = Size(2, 1 << 20)


@program(
    m=_SIDE,
    n=_SIDE,
    axis=(0, 1),
    kind=("sum", "mean", "amax", "var", "logsumexp"),
    varies="m",
)
def reduce(m: int, n: int, axis: int, kind: str) -> Case:
    return lambda x: getattr(torch, kind)(x, axis), randn(m, n)


@program(n=Size(16, 1 << 24), kind=("sum", "max", "norm", "std"), varies="n")
def reduce_all(n: int, kind: str) -> Case:
    return lambda x: getattr(torch, kind)(x), randn(n)


@program(a=Size(1, 512), b=Size(2, 4096), c=Size(2, 4096), varies="b")
def reduce_middle(a: int, b: int, c: int) -> Case:
    return (
        lambda x, weights: (x * weights).sum(1),
        randn(a, b, c),
        randn(a, b, 1),
    )


@program(
    m=_SIDE,
    n=_SIDE,
    axis=(0, 1),
    varies="m",
    types=FLOATS + INTEGERS,
    interfaces=(*INFERENCE, "onnx"),
)
def argmax(m: int, n: int, axis: int) -> Case:
    return lambda x: x.argmax(axis), randn(m, n)


@program(m=Size(1, 1 << 16), n=Size(4, 4096), varies="m")
def cosine(m: int, n: int) -> Case:
    return nn.CosineSimilarity(), randn(m, n), randn(m, n)
