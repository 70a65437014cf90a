"""Small whole models."""

from typing import Any

import torch
from torch import nn, randn
from torch.nn import functional as F

from benchmarks.sweeping.program import (
    INFERENCE,
    LAYER_TYPES,
    PYTORCH,
    Case,
    Size,
    program,
)

_WIDTH = (64, 128, 192, 384, 512)
_BATCH = Size(1, 32)
_LENGTH = Size(2, 512)
_VOCABULARY = 2000


class _Residual(nn.Sequential):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + super().forward(x)  # type: ignore[no-any-return, no-untyped-call]


class _Sequence(nn.Module):
    """Gives only the outputs of a recurrent layer."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, x: torch.Tensor) -> Any:
        return self.layer(x)[0]


class _DecoderLayer(nn.Module):
    def __init__(self, d: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(d) for _ in range(2))
        self.qkv, self.out = nn.Linear(d, 3 * d, False), nn.Linear(d, d, False)
        self.up, self.down = (
            nn.Linear(d, 6 * d, False),
            nn.Linear(3 * d, d, False),
        )

    def forward(self, x: torch.Tensor) -> Any:
        b, n, d = x.shape
        heads = self.qkv(self.norms[0](x)).view(b, n, 3, d // 32, 32)
        q, k, v = heads.permute(2, 0, 3, 1, 4).unbind()
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).reshape(b, n, d))
        gate, value = self.up(self.norms[1](x)).chunk(2, -1)
        return x + self.down(F.silu(gate) * value)


@program(
    b=Size(1, 1 << 16),
    d=Size(8, 1024),
    depth=(2, 4),
    varies="b",
    work="b*d*d*depth",
    types=LAYER_TYPES,
)
def mlp(b: int, d: int, depth: int) -> Case:
    layers = [x for _ in range(depth) for x in (nn.Linear(d, d), nn.Tanh())]
    return nn.Sequential(*layers, nn.Linear(d, 10)), randn(b, d)


@program(
    b=_BATCH,
    n=_LENGTH,
    d=_WIDTH,
    varies="n",
    work="b*n*d*d",
    operations=1 << 27,
    interfaces=PYTORCH,
)
def encoder(b: int, n: int, d: int) -> Case:
    layer = nn.TransformerEncoderLayer(
        d, d // 32, 4 * d, 0, "gelu", batch_first=True
    )
    return layer, randn(b, n, d)


@program(
    b=_BATCH,
    n=_LENGTH,
    d=_WIDTH,
    varies="n",
    work="b*n*d*d",
    operations=1 << 26,
)
def language_model(b: int, n: int, d: int) -> Case:
    layers = (
        nn.Embedding(_VOCABULARY, d),
        _DecoderLayer(d),
        nn.Linear(d, _VOCABULARY),
    )
    return nn.Sequential(*layers), torch.randint(_VOCABULARY, (b, n))


class _Experts(nn.Module):
    """Each row goes to one of them."""

    def __init__(self, d: int, count: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(randn(count, 2 * d, d) / d**0.5)

    def forward(self, x: torch.Tensor, chosen: torch.Tensor) -> Any:
        groups = torch.arange(len(self.weights))[:, None]
        ends = (chosen <= groups).sum(1, dtype=torch.int32)
        rows = x[chosen.argsort(stable=True)]
        return torch._grouped_mm(rows, self.weights.mT, ends)


@program(
    n=Size(2, 2048),
    d=_WIDTH,
    count=(4, 8, 64),
    varies="n",
    work="n*d*d",
    types=("bfloat16",),
    interfaces=INFERENCE,
)
def experts(n: int, d: int, count: int) -> Case:
    return _Experts(d, count), randn(n, d), torch.randint(count, (n,))


@program(
    b=_BATCH,
    c=Size(8, 128),
    side=Size(16, 224),
    varies="b",
    tensors="b*c*side*side",
    work="b*c*c*side*side",
    operations=1 << 28,
    types=LAYER_TYPES,
)
def convnet(b: int, c: int, side: int) -> Case:
    def layer(inputs: int, stride: int) -> nn.Module:
        return nn.Sequential(
            nn.Conv2d(inputs, c, 3, stride, 1, bias=False),
            nn.BatchNorm2d(c),
            nn.SiLU(),
        )

    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(c, 10)
    model = nn.Sequential(
        layer(3, 2), _Residual(layer(c, 1), layer(c, 1)), *head
    )
    return model, randn(b, 3, side, side)


@program(
    b=Size(1, 16),
    c=Size(8, 192),
    side=Size(7, 112),
    varies="b",
    tensors="b*c*side*side",
    elements=1 << 21,
)
def inverted_bottleneck(b: int, c: int, side: int) -> Case:
    wide = 4 * c
    block = _Residual(
        nn.Conv2d(c, wide, 1),
        nn.SiLU(),
        nn.Conv2d(wide, wide, 3, padding=1, groups=wide),
        nn.SiLU(),
        nn.Conv2d(wide, c, 1),
    )
    return block, randn(b, c, side, side)


@program(
    b=Size(1, 64),
    n=Size(4, 256),
    d=Size(16, 512),
    kind=("LSTM", "GRU"),
    work="b*n*d*d",
    operations=1 << 27,
    interfaces=("polyloom.compile", "library", "onnx"),
)
def recurrent(b: int, n: int, d: int, kind: str) -> Case:
    return _Sequence(getattr(nn, kind)(d, d)), randn(n, b, d)
