"""Running sums, products and maxima, and recurrent layers."""

import torch
from torch import randn

from benchmarks.sweeping.program import (
    INFERENCE,
    Case,
    Size,
    program,
)

_ROWS = Size(1, 1 << 16)
_LENGTH = Size(2, 1 << 22)


@program(m=_ROWS, n=_LENGTH, axis=(0, 1, 1), varies="n", elements=1 << 23)
def cumsum(m: int, n: int, axis: int) -> Case:
    return lambda x: x.cumsum(axis), randn(m, n) if axis else randn(n, m)


@program(
    m=_ROWS,
    n=_LENGTH,
    axis=(0, 1, 1),
    kind=("cumprod", "cummax", "logcumsumexp"),
    varies="n",
    elements=1 << 21,
    interfaces=INFERENCE,
)
def scan(m: int, n: int, axis: int, kind: str) -> Case:
    x = 1 + (randn(m, n) if axis else randn(n, m)) / 1024
    if kind == "cummax":
        return lambda x: tuple(x.cummax(axis)), x
    return lambda x: getattr(torch, kind)(x, axis), x
