"""Times that can be trusted on a noisy machine."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence

Call = Callable[[], object]

_BLOCK_SECONDS = 0.1
# A call as long as this many blocks gains nothing from warm caches and threads.
_LONG_BLOCKS = 5
# Long enough for the idle threads of the previous contender to stop spinning.
PAUSE_SECONDS = 0.05


def _time(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def time_block(call: Call, seconds: float = _BLOCK_SECONDS) -> float:
    """Returns the median seconds of a short block of warm calls."""
    if (first := _time(call)) > _LONG_BLOCKS * seconds:
        return first
    times = [_time(call)]
    end = time.perf_counter() + seconds - times[0]
    while time.perf_counter() < end:
        times.append(_time(call))
    return statistics.median(times)


def interleave(
    calls: Mapping[str, Call],
    rounds: int,
    block: float = _BLOCK_SECONDS,
    pause: float = PAUSE_SECONDS,
) -> dict[str, list[float]]:
    """Returns each contender's seconds a call, in each of `rounds` turns."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            time.sleep(pause)
            times[name].append(time_block(call, block))
    return times


def speedups(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    """Returns each round's ratio, in which slow drift cancels."""
    return [b / a for a, b in zip(ours, theirs, strict=True)]


def speedup(ours: Sequence[float], theirs: Sequence[float]) -> float:
    """Returns the median of the rounds' ratios."""
    return statistics.median(speedups(ours, theirs))
