"""Compares callables on PyTorch's tensors, in one process."""

import copy

import torch

from benchmarks.timing import Call


def relative_error(actual: torch.Tensor, expected: torch.Tensor) -> float:
    """Returns |actual - expected| / |expected|, in Euclidean norms."""
    return float((actual.double() - expected).norm() / expected.double().norm())


def eager_variants(
    module: torch.nn.Module, inputs: tuple[torch.Tensor, ...]
) -> dict[str, Call]:
    """Returns eager PyTorch in each memory format that suits the inputs."""
    variants: dict[str, Call] = {"eager": lambda: module(*inputs)}
    if all(x.dim() == 4 for x in inputs):
        layout = torch.channels_last
        converted = copy.deepcopy(module).to(memory_format=layout)  # type: ignore[call-overload]
        images = [x.contiguous(memory_format=layout) for x in inputs]
        variants["eager, channels last"] = lambda: converted(*images)
    return variants
