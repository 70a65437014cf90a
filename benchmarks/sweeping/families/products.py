"""Matrix products, with weights or between inputs."""

import torch
from torch import nn, randn

from benchmarks.sweeping.program import (
    LINEAR_TYPES,
    Case,
    Size,
    program,
)

_SIDE = Size(1, 8192)
_WIDTH = Size(8, 4096)
_ROWS = Size(1, 1 << 16)


@program(
    m=_ROWS,
    k=_WIDTH,
    n=_WIDTH,
    varies="m",
    tensors="m*k k*n m*n",
    work="m*k*n",
    types=LINEAR_TYPES,
)
def linear(m: int, k: int, n: int) -> Case:
    return nn.Linear(k, n), randn(m, k)


@program(
    m=_ROWS,
    k=_WIDTH,
    n=_WIDTH,
    varies="m",
    tensors="m*k k*n m*n",
    work="m*k*n",
    operations=1 << 30,
    types=LINEAR_TYPES,
)
def feed_forward(m: int, k: int, n: int) -> Case:
    return nn.Sequential(nn.Linear(k, n), nn.GELU(), nn.Linear(n, k)), randn(
        1, m, k
    )


@program(
    m=_SIDE,
    k=_SIDE,
    n=_SIDE,
    form=("nn", "nt", "tn"),
    varies="m",
    tensors="m*k k*n m*n",
    work="m*k*n",
)
def matmul(m: int, k: int, n: int, form: str) -> Case:
    if form == "nt":
        return lambda a, b: a @ b.T, randn(m, k), randn(n, k)
    if form == "tn":
        return lambda a, b: a.T @ b, randn(k, m), randn(k, n)
    return lambda a, b: a @ b, randn(m, k), randn(k, n)


@program(
    m=Size(1, 64),
    k=Size(1024, 1 << 20),
    n=Size(1, 64),
    varies="k",
    tensors="m*k k*n",
)
def long_product(m: int, k: int, n: int) -> Case:
    return lambda a, b: a @ b, randn(m, k), randn(k, n)


@program(
    b=Size(2, 4096),
    m=Size(1, 512),
    k=Size(2, 512),
    n=Size(1, 512),
    varies="b",
    tensors="b*m*k b*k*n b*m*n",
    work="b*m*k*n",
)
def batched_product(b: int, m: int, k: int, n: int) -> Case:
    return lambda x, y: x @ y, randn(b, m, k), randn(b, k, n)


@program(m=Size(2, 1 << 16), k=Size(2, 1 << 16), varies="m")
def matrix_vector(m: int, k: int) -> Case:
    return lambda a, x: a @ x, randn(m, k), randn(k)


@program(
    m=Size(2, 8192),
    n=Size(2, 8192),
    d=Size(2, 512),
    varies="m",
    tensors="m*n m*d n*d",
    work="m*n*d",
)
def nearest_distance(m: int, n: int, d: int) -> Case:
    def nearest(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return ((y * y).sum(1) - 2 * x @ y.T).amin(1)

    return nearest, randn(m, d), randn(n, d)
