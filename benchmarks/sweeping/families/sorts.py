"""Sorts, selections and searches."""

import torch
from torch import randn

from benchmarks.sweeping.program import (
    FLOATS,
    INFERENCE,
    INTEGERS,
    Case,
    Size,
    program,
)

_ROWS = Size(1, 1 << 16)
_LENGTH = Size(4, 1 << 21)
_TYPES = FLOATS + INTEGERS
# Narrower types have ties, and PyTorch leaves open which of those is chosen.
_WIDE = ("float32", "float64", *INTEGERS)
_EXPORTED = ("polyloom.compile", "library")


def _distinct(m: int, n: int) -> torch.Tensor:
    return (torch.randperm(m * n).view(m, n) - m * n // 2) / (1 << 20)


@program(
    m=_ROWS,
    n=_LENGTH,
    axis=(0, 1, 1),
    varies="n",
    elements=1 << 21,
    types=_TYPES,
    interfaces=INFERENCE,
)
def sort(m: int, n: int, axis: int) -> Case:
    return lambda x: tuple(x.sort(dim=axis, stable=True)), randn(
        m, n
    ) if axis else randn(n, m)


@program(
    m=_ROWS,
    n=Size(64, 1 << 21),
    k=Size(1, 64),
    varies="m",
    tensors="m*n",
    elements=1 << 22,
    types=_WIDE,
    interfaces=(*INFERENCE, "onnx"),
)
def topk(m: int, n: int, k: int) -> Case:
    return lambda x: tuple(x.topk(k)), _distinct(m, n)


@program(
    m=_ROWS,
    n=_LENGTH,
    kind=("rows", "whole", "kthvalue"),
    varies="m",
    elements=1 << 22,
    types=_WIDE,
    interfaces=INFERENCE,
)
def median(m: int, n: int, kind: str) -> Case:
    if kind == "whole":
        return lambda x: x.median(), _distinct(m, n)
    if kind == "kthvalue":
        return lambda x: tuple(x.kthvalue(n // 4)), _distinct(m, n)
    return lambda x: tuple(x.median(1)), _distinct(m, n)


@program(
    n=_LENGTH,
    members=Size(1, 1 << 19),
    varies="n",
    tensors="n members",
    elements=1 << 20,
    types=_WIDE,
    interfaces=INFERENCE,
)
def isin(n: int, members: int) -> Case:
    x, y = (torch.randint(4 * members, (k,)) / (1 << 20) for k in (n, members))
    return lambda a, b: torch.isin(a, b), x, y


@program(
    n=_LENGTH,
    bounds=Size(2, 1 << 20),
    varies="n",
    tensors="n bounds",
    types=_TYPES,
    interfaces=INFERENCE,
)
def searchsorted(n: int, bounds: int) -> Case:
    return (
        lambda a, x: torch.searchsorted(a, x),
        randn(bounds).sort()[0],
        randn(n),
    )


@program(
    n=_LENGTH,
    values=Size(2, 1 << 20),
    varies="n",
    tensors="n",
    types=_WIDE,
    interfaces=_EXPORTED,
)
def unique(n: int, values: int) -> Case:
    x = torch.randint(values, (n,)) / (1 << 20)
    return lambda x: torch.unique(x, return_inverse=True, return_counts=True), x
