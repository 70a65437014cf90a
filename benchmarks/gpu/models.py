"""Models for `torch.compile` on a GPU, in the shapes of published ones."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional

from benchmarks.gpu import workloads


@dataclass(frozen=True)
class Model:
    """Its target is a multiple of the speed of PyTorch's faster mode."""

    module: Callable[[], nn.Module]
    input: Callable[[], torch.Tensor]
    dtype: torch.dtype
    target: float
    trains: bool = False


def _heads(x: torch.Tensor, width: int) -> torch.Tensor:
    return x.view(*x.shape[:-1], -1, width).transpose(1, 2)


class _Layer(nn.Module):
    """A transformer layer with separate projections, as BERT has them."""

    def __init__(self, width: int, is_causal: bool) -> None:
        super().__init__()
        self.is_causal = is_causal
        self.qkv = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.out = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = (_heads(project(x), 64) for project in self.qkv)
        mixed = functional.scaled_dot_product_attention(
            q, k, v, is_causal=self.is_causal
        )
        x = self.norms[0](x + self.out(mixed.transpose(1, 2).flatten(2)))
        result: torch.Tensor = self.norms[1](x + self.mlp(x))
        return result


class _Patches(nn.Conv2d):
    def forward(self, input: torch.Tensor) -> torch.Tensor:
        return super().forward(input).flatten(2).transpose(1, 2)


class _DecoderLayer(nn.Module):
    """A layer of Llama 3.2 1B. One token attends to a cache of 512 as well."""

    def __init__(self, width: int = 2048, kv_width: int = 512) -> None:
        super().__init__()
        self.q, self.k, self.v, self.out, self.gate, self.up = (
            nn.Linear(width, outputs, bias=False)
            for outputs in (width, kv_width, kv_width, width, *[4 * width] * 2)
        )
        self.down = nn.Linear(4 * width, width, bias=False)
        self.norms = nn.ModuleList(nn.RMSNorm(width, 1e-5) for _ in range(2))
        self.cache = nn.Buffer(torch.randn(2, 1, kv_width // 64, 512, 64))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        normed = self.norms[0](x)
        q, k, v = (_heads(f(normed), 64) for f in (self.q, self.k, self.v))
        is_prompt = x.shape[1] > 1
        if not is_prompt:
            k, v = (
                torch.cat([self.cache[0], k], 2),
                torch.cat([self.cache[1], v], 2),
            )
        mixed = functional.scaled_dot_product_attention(
            q, k, v, is_causal=is_prompt, enable_gqa=True
        )
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        normed = self.norms[1](x)
        gated = functional.silu(self.gate(normed)) * self.up(normed)
        result: torch.Tensor = x + self.down(gated)
        return result


def _transformer(
    first: nn.Module, width: int, depth: int, is_causal: bool = False
) -> nn.Sequential:
    layers = (_Layer(width, is_causal) for _ in range(depth))
    return nn.Sequential(first, *layers)


def _resnet50() -> nn.Module:
    network = workloads.seeded(workloads.resnet([3, 4, 6, 3], bottleneck=True))
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]


def _bert() -> nn.Module:
    return _transformer(nn.Embedding(30522, 768), 768, 12)


def _vit() -> nn.Module:
    return _transformer(_Patches(3, 768, 16, 16), 768, 12)


def _gpt() -> nn.Module:
    layers = _transformer(nn.Embedding(8192, 384), 384, 6, is_causal=True)
    return layers.append(nn.Linear(384, 8192))


def _decoder() -> nn.Module:
    return nn.Sequential(*(_DecoderLayer() for _ in range(16)))


def _mlp() -> nn.Module:
    return nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 10))


def _images(batch: int) -> Callable[[], torch.Tensor]:
    return lambda: torch.randn(batch, 224, 224, 3).permute(0, 3, 1, 2)


def _tokens(*shape: int) -> Callable[[], torch.Tensor]:
    return lambda: torch.randint(8192, shape)


def _values(*shape: int) -> Callable[[], torch.Tensor]:
    return lambda: torch.randn(shape)


MODELS = {
    "mlp_float32": Model(_mlp, _values(8, 256), torch.float32, 1.0),
    "bert_float32": Model(_bert, _tokens(1, 128), torch.float32, 1.0),
    "resnet50_float32": Model(_resnet50, _images(1), torch.float32, 1.0),
    "resnet50_1": Model(_resnet50, _images(1), torch.float16, 1.5),
    "resnet50_64": Model(_resnet50, _images(64), torch.float16, 1.1),
    "bert_1": Model(_bert, _tokens(1, 128), torch.bfloat16, 1.5),
    "bert_32": Model(_bert, _tokens(32, 128), torch.bfloat16, 1.1),
    "vit_32": Model(_vit, _images(32), torch.bfloat16, 1.1),
    "decoder_prompt": Model(
        _decoder, _values(1, 2048, 2048), torch.bfloat16, 1.1
    ),
    "decoder_token": Model(_decoder, _values(1, 1, 2048), torch.bfloat16, 1.0),
    "gpt_training": Model(
        _gpt, _tokens(16, 256), torch.bfloat16, 1.0, trains=True
    ),
}
