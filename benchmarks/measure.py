"""Compares callables on PyTorch's tensors, in one process."""

import copy
import time
from collections.abc import Mapping

import torch

from benchmarks.timing import Call, time_block

# Long enough for the idle threads of the previous contender to stop spinning.
_PAUSE_SECONDS = 0.05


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


def interleave(
    calls: Mapping[str, Call], rounds: int
) -> dict[str, list[float]]:
    """Returns each contender's seconds a call, in each of `rounds` turns."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    with torch.inference_mode():
        for _ in range(rounds):
            for name, call in calls.items():
                time.sleep(_PAUSE_SECONDS)
                times[name].append(time_block(call))
    return times
