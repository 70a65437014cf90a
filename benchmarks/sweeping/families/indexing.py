"""Gathers and scatters."""

import torch
from torch import nn, randn

from benchmarks.sweeping.program import (
    PYTORCH,
    Case,
    Size,
    program,
)

_COUNT = Size(2, 1 << 20)
_TABLE = Size(16, 1 << 18)
_WIDTH = Size(1, 2048)


@program(
    n=_COUNT, rows=_TABLE, d=Size(4, 2048), varies="n", tensors="n*d rows*d"
)
def embedding(n: int, rows: int, d: int) -> Case:
    return nn.Embedding(rows, d), torch.randint(rows, (n,))


@program(
    n=Size(2, 1 << 14),
    bag=Size(2, 128),
    rows=_TABLE,
    d=Size(4, 512),
    varies="n",
    tensors="n*bag*d rows*d",
    interfaces=PYTORCH,
)
def embedding_bag(n: int, bag: int, rows: int, d: int) -> Case:
    return nn.EmbeddingBag(rows, d), torch.randint(rows, (n, bag))


@program(
    n=_COUNT,
    rows=_TABLE,
    d=_WIDTH,
    axis=(0, 1),
    varies="n",
    tensors="n*d rows*d",
    elements=1 << 23,
)
def index_select(n: int, rows: int, d: int, axis: int) -> Case:
    table = randn(d, rows) if axis else randn(rows, d)
    return (
        lambda x, i: x.index_select(axis, i),
        table,
        torch.randint(rows, (n,)),
    )


@program(
    m=Size(1, 1 << 14),
    n=_TABLE,
    k=Size(1, 1 << 14),
    varies="m",
    tensors="m*n m*k",
    elements=1 << 23,
)
def gather(m: int, n: int, k: int) -> Case:
    return lambda x, i: x.gather(1, i), randn(m, n), torch.randint(n, (m, k))


@program(
    m=Size(1, 1 << 14),
    n=_TABLE,
    k=Size(1, 1 << 14),
    varies="m",
    tensors="m*n m*k",
    elements=1 << 23,
)
def scatter_add(m: int, n: int, k: int) -> Case:
    return (
        lambda x, i, y: x.scatter_add(1, i, y),
        randn(m, n),
        torch.randint(n, (m, k)),
        randn(m, k),
    )


@program(
    n=_COUNT,
    rows=_TABLE,
    d=_WIDTH,
    varies="n",
    tensors="n*d rows*d",
    elements=1 << 23,
    interfaces=PYTORCH,
)
def index_add(n: int, rows: int, d: int) -> Case:
    return (
        lambda x, i, y: x.index_add(0, i, y),
        randn(rows, d),
        torch.randint(rows, (n,)),
        randn(n, d),
    )


@program(
    n=_COUNT,
    rows=_TABLE,
    d=Size(1, 256),
    varies="n",
    tensors="n*d rows*d",
    elements=1 << 22,
    interfaces=PYTORCH,
)
def segment_max(n: int, rows: int, d: int) -> Case:
    def largest(
        x: torch.Tensor, i: torch.Tensor, y: torch.Tensor
    ) -> torch.Tensor:
        return x.scatter_reduce(0, i[:, None].expand_as(y), y, "amax")

    return largest, randn(rows, d), torch.randint(rows, (n,)), randn(n, d)


@program(
    n=_COUNT,
    spread=(1, 2, 16),
    d=_WIDTH,
    varies="n",
    tensors="n*spread*d",
    elements=1 << 23,
)
def index_put(n: int, spread: int, d: int) -> Case:
    places = torch.randperm(n * spread)[:n].clone()
    return (
        lambda x, i, y: x.index_put((i,), y),
        randn(n * spread, d),
        places,
        randn(n, d),
    )


@program(
    n=Size(16, 1 << 23),
    kind=("select", "nonzero"),
    varies="n",
    interfaces=("polyloom.compile", "library", "onnx"),
)
def compress(n: int, kind: str) -> Case:
    if kind == "nonzero":
        return lambda x: (x > 0).nonzero(), randn(n)
    return lambda x: x[x > 0], randn(n)
