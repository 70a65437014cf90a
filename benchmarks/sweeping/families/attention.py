"""Attention, over a whole sequence and for one new token."""

from collections.abc import Callable

import torch
from torch import randn
from torch.nn import functional as F

from benchmarks.sweeping.program import (
    INFERENCE,
    Case,
    Size,
    program,
)

_HEADS = Size(1, 32)
_FEATURES = (16, 32, 40, 64, 64, 128)


@program(
    b=Size(1, 32),
    h=_HEADS,
    n=Size(2, 4096),
    d=_FEATURES,
    mask=("none", "causal", "padding"),
    varies="n",
    tensors="b*h*n*d b*h*n*n",
    work="b*h*n*n*d",
    operations=1 << 30,
)
def attention(b: int, h: int, n: int, d: int, mask: str) -> Case:
    inputs = [randn(b, h, n, d) for _ in range(3)]
    if mask == "padding":
        inputs.append(torch.arange(n) <= torch.randint(n // 2, n, (b, 1, 1, 1)))
    attend: Callable[..., torch.Tensor] = F.scaled_dot_product_attention
    return lambda *xs: attend(*xs, is_causal=mask == "causal"), *inputs


@program(
    b=Size(1, 32),
    h=_HEADS,
    n=Size(2, 2048),
    d=_FEATURES,
    varies="n",
    tensors="b*h*n*d b*h*n*n",
    work="b*h*n*n*d",
    operations=1 << 30,
)
def spelled_attention(b: int, h: int, n: int, d: int) -> Case:
    def attend(
        q: torch.Tensor, k: torch.Tensor, v: torch.Tensor
    ) -> torch.Tensor:
        weights: torch.Tensor = (q @ k.transpose(-1, -2) * d**-0.5).softmax(-1)
        return weights @ v

    return attend, *(randn(b, h, n, d) for _ in range(3))


@program(
    b=Size(1, 16),
    h=Size(1, 16),
    group=(1, 4),
    n=Size(16, 1 << 15),
    d=_FEATURES,
    varies="n",
    tensors="b*h*n*d",
    interfaces=INFERENCE,
)
def decoding(b: int, h: int, group: int, n: int, d: int) -> Case:
    def attend(
        q: torch.Tensor, k: torch.Tensor, v: torch.Tensor
    ) -> torch.Tensor:
        return F.scaled_dot_product_attention(q, k, v, enable_gqa=True)

    return (
        attend,
        randn(b, h * group, 1, d),
        randn(b, h, n, d),
        randn(b, h, n, d),
    )
