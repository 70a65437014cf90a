"""Times and errors that can be trusted on a noisy machine."""

import copy
import statistics
import time
from collections.abc import Callable, Mapping, Sequence

import torch

Call = Callable[[], object]

# Long enough for the idle threads of the previous contender to stop spinning.
_PAUSE_SECONDS = 0.05
_BLOCK_SECONDS = 0.15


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


def _time_block(call: Call) -> float:
    time.sleep(_PAUSE_SECONDS)
    call()
    times: list[float] = []
    while len(times) < 3 or sum(times) < _BLOCK_SECONDS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def interleave(
    calls: Mapping[str, Call], rounds: int
) -> dict[str, list[float]]:
    """Returns each contender's seconds a call, in each of `rounds` turns."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    with torch.inference_mode():
        for _ in range(rounds):
            for name, call in calls.items():
                times[name].append(_time_block(call))
    return times


def speedup(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """Returns the median of the rounds' ratios, in which slow drift cancels."""
    return statistics.median(b / a for a, b in zip(ours, theirs, strict=True))
