"""Times that can be trusted on a noisy machine."""

import statistics
import time
from collections.abc import Callable, Sequence

Call = Callable[[], object]

_BLOCK_SECONDS = 0.1
# A call this long gains nothing from warm caches and threads.
_LONG_SECONDS = 0.5


def _time(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def time_block(call: Call) -> float:
    """Returns the median seconds of a short block of warm calls."""
    if (first := _time(call)) > _LONG_SECONDS:
        return first
    times = [_time(call)]
    end = time.perf_counter() + _BLOCK_SECONDS - times[0]
    while time.perf_counter() < end:
        times.append(_time(call))
    return statistics.median(times)


def speedups(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    """Returns each round's ratio, in which slow drift cancels."""
    return [b / a for a, b in zip(ours, theirs, strict=True)]


def speedup(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """Returns the median of the rounds' ratios."""
    return statistics.median(speedups(ours, theirs))
