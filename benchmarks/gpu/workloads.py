"""What is timed on a GPU. Needs only PyTorch, and is the same everywhere."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

Shapes = Sequence[tuple[int, ...]]


@dataclass(frozen=True)
class Workload:
    """A model, and the share of a peer's speed that is its target."""

    model: Callable[[], nn.Module]
    inputs: Shapes
    peer: str  # "copy", "eager" or "compiled".
    target: float | None = None
    flags: tuple[str, ...] = ("--vendor-libraries", "off")
    tolerance: float = 1e-5
    dtype: torch.dtype = torch.float32


class _Matmul(nn.Module):
    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return a @ b


class _Attention(nn.Module):
    def forward(
        self, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor
    ) -> torch.Tensor:
        attend = nn.functional.scaled_dot_product_attention
        return attend(query, key, value, is_causal=True)


def _norm(channels: int) -> nn.BatchNorm2d:
    """Scales by exactly 1, so that folding it only moves weights about."""
    norm = nn.BatchNorm2d(channels, eps=2**-10)
    assert norm.running_var is not None
    norm.running_var -= norm.eps
    return norm


def _layer(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(conv, _norm(outputs))


class _Block(nn.Module):
    def __init__(
        self, inputs: int, width: int, stride: int, bottleneck: bool
    ) -> None:
        super().__init__()
        self.outputs = 4 * width if bottleneck else width
        shapes = (
            [(inputs, width, 1, 1), (width, width, 3, stride)]
            if bottleneck
            else [(inputs, width, 3, stride)]
        )
        self.main = nn.Sequential()
        for shape in shapes:
            self.main.append(_layer(*shape)).append(nn.ReLU())
        self.main.append(_layer(width, self.outputs, 1 if bottleneck else 3, 1))
        self.shortcut = (
            nn.Identity()
            if stride == 1 and inputs == self.outputs
            else _layer(inputs, self.outputs, 1, stride)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(self.main(x) + self.shortcut(x))


def resnet(depths: list[int], bottleneck: bool, width: int = 64) -> nn.Module:
    """Returns a network of the layers of torchvision's ResNets."""
    layers = [_layer(3, width, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    channels = width
    for stage, depth in enumerate(depths):
        for index in range(depth):
            stride = 2 if stage > 0 and index == 0 else 1
            block = _Block(channels, width << stage, stride, bottleneck)
            layers.append(block)
            channels = block.outputs
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000)
    return nn.Sequential(*layers, *head)


def _distinct_values(count: int, seed: int) -> torch.Tensor:
    """Returns values in (-1, 1), by a permutation of 22-bit numbers."""
    mask = (1 << 22) - 1
    assert count <= mask
    bits = torch.arange(count)
    for factor in (2654435761, 2246822519, 3266489917):
        bits = (bits * factor + seed) & mask
        bits ^= bits >> 11
    return (2 * bits - mask).float() / (mask + 1)


def seeded(model: nn.Module) -> nn.Module:
    """Gives a model parameters that no version of PyTorch changes."""
    with torch.no_grad():
        for seed, layer in enumerate(model.modules()):
            for name, tensor in layer.named_parameters(recurse=False):
                values = _distinct_values(tensor.numel(), 2 * seed + len(name))
                if tensor.ndim > 1:
                    values *= math.sqrt(4.5 / tensor[0].numel())
                elif name == "bias":
                    values /= 8
                elif isinstance(layer, nn.BatchNorm2d):
                    continue
                tensor.copy_(values.view_as(tensor))
    return model.eval().requires_grad_(False)


def workloads(small: bool) -> dict[str, Workload]:
    """Returns them all. Full-sized tensors are beyond a GPU's cache."""
    rows = [(19 if small else 32768, 1024)]
    images = [(1, 64, 9, 8) if small else (64, 64, 112, 112)]
    image = [(1, 3, 32, 32) if small else (1, 3, 224, 224)]
    own = [(150, 150) if small else (4096, 4096)] * 2
    large = [(656, 656) if small else (4096, 4096)] * 2
    vendor = ("--vendor-libraries", "on")
    aligned = [(136, 136) if small else (4096, 4096)] * 2
    halves: dict[str, Any] = {"tolerance": 2**-8, "dtype": torch.bfloat16}

    def attention(features: int) -> Workload:
        heads = (1, 1, 70) if small else (1, 16, 4096)
        shapes = [(*heads, features)] * 3
        return Workload(_Attention, shapes, "eager", 0.9, **halves)

    def network(depths: list[int], bottleneck: bool) -> Workload:
        shape = ([1, 1], bottleneck, 8) if small else (depths, bottleneck, 64)
        return Workload(lambda: resnet(*shape), image, "compiled", 1.0)

    return {
        "batch_norm_relu": Workload(
            lambda: nn.Sequential(nn.BatchNorm2d(64), nn.ReLU()),
            images,
            "copy",
            0.8,
        ),
        "layer_norm": Workload(lambda: nn.LayerNorm(1024), rows, "copy", 0.8),
        "softmax": Workload(lambda: nn.Softmax(-1), rows, "copy", 0.8),
        "matmul": Workload(_Matmul, own, "eager", 0.7),
        "matmul_bfloat16": Workload(_Matmul, aligned, "eager", 0.9, **halves),
        "matmul_own_tf32": Workload(
            _Matmul,
            aligned,
            "eager",
            flags=("--vendor-libraries", "off", "--tf32"),
            tolerance=2e-3,
        ),
        "attention_64": attention(64),
        "attention_128": attention(128),
        "resnet18": network([2, 2, 2, 2], bottleneck=False),
        "resnet50": network([3, 4, 6, 3], bottleneck=True),
        "matmul_cublaslt": Workload(_Matmul, large, "eager", flags=vendor),
        "matmul_tf32": Workload(
            _Matmul, large, "eager", flags=(*vendor, "--tf32"), tolerance=2e-3
        ),
        "convolution_cudnn": Workload(
            lambda: nn.Conv2d(128, 128, 3, padding=1),
            [(1 if small else 32, 128, 44, 44)],
            "eager",
            flags=vendor,
        ),
    }
