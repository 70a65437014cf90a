"""The models and operators that are compared with PyTorch."""

from collections.abc import Callable

import torch
import torchvision
from torch import nn

Workload = tuple[nn.Module, tuple[torch.Tensor, ...]]


def with_statistics(module: nn.Module, example: torch.Tensor) -> nn.Module:
    """Fits the batch norms, without which random activations die out."""
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = None
            nn.init.uniform_(layer.weight, 0.5, 1.0)
            nn.init.uniform_(layer.bias, -0.2, 0.5)
    with torch.no_grad():
        module.train()(torch.randn(4, *example.shape[1:]))
    return module.eval()


def classifier(name: str) -> Workload:
    """Returns one of torchvision's image classifiers, at batch 1."""
    image = torch.randn(1, 3, 224, 224)
    return with_statistics(torchvision.models.get_model(name), image), (image,)


class _Matmul(nn.Module):
    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return torch.mm(a, b)


def _matmul(m: int, k: int, n: int) -> Workload:
    return _Matmul(), (torch.randn(m, k), torch.randn(k, n))


def _batch_norm_relu() -> Workload:
    x = torch.randn(8, 64, 112, 112)
    layers = nn.Sequential(nn.BatchNorm2d(64), nn.ReLU(inplace=True))
    return with_statistics(layers, x), (x,)


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "resnet18": lambda: classifier("resnet18"),
    "resnet50": lambda: classifier("resnet50"),
    "mobilenet_v2": lambda: classifier("mobilenet_v2"),
    "matmul_1024": lambda: _matmul(1024, 1024, 1024),
    "matmul_1000x1100x1200": lambda: _matmul(1000, 1100, 1200),
    "batch_norm_relu": _batch_norm_relu,
    "layer_norm": lambda: (nn.LayerNorm(1024), (torch.randn(4096, 1024),)),
    "softmax": lambda: (nn.Softmax(-1), (torch.randn(4096, 1024),)),
}


def load(name: str) -> Workload:
    """Returns a seeded workload, or else a torchvision classifier."""
    torch.manual_seed(0)
    return WORKLOADS[name]() if name in WORKLOADS else classifier(name)
