"""Times calls, while no other process of this folder uses the GPU."""

import fcntl
import signal
import statistics
import time
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import torch

from benchmarks.gpu.device import Driver

Call = Callable[[], Any]

_ROUNDS = 5
_SECONDS_OF_BATCH = 0.03


class Timer:
    """Processes compile and check side by side, and are then timed in turn."""

    def __init__(
        self, lock: Path, contenders: Collection[str], small: bool, limit: float
    ) -> None:
        """The process ends if it is not ready within `limit` seconds."""
        self._contenders, self._small = contenders, small
        self._driver = Driver()
        self._lock = lock.open("w")
        fcntl.flock(self._lock, fcntl.LOCK_SH)
        signal.alarm(max(int(limit), 1))

    def seconds(self, call: Call, count: int) -> float:
        """Returns the mean time of `count` calls."""
        self._driver.wait()
        start = time.perf_counter()
        for _ in range(count):
            call()
        self._driver.wait()
        return (time.perf_counter() - start) / count

    def compare(self, calls: Mapping[str, Call]) -> dict[str, Any]:
        """Returns medians of interleaved batches, and the kernels' times."""
        calls = {k: v for k, v in calls.items() if k in self._contenders}
        if self._small or not calls:
            return {name: self.seconds(call, 1) for name, call in calls.items()}
        for call in calls.values():
            self.seconds(call, 5)
        signal.alarm(0)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        counts = {
            name: 1 + int(_SECONDS_OF_BATCH / self.seconds(call, 3))
            for name, call in calls.items()
        }
        rounds = [
            {name: self.seconds(calls[name], counts[name]) for name in calls}
            for _ in range(_ROUNDS)
        ]
        times = {x: statistics.median(r[x] for r in rounds) for x in calls}
        return {**times, "kernels": {k: _kernels(v) for k, v in calls.items()}}


def _kernels(call: Call) -> list[tuple[str, int, float]]:
    """Returns the name, launches and microseconds of each kernel of a call."""
    activities = [torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities) as profile:
        call()
        torch.cuda.synchronize()
    rows = [
        (event.key[:100], event.count, round(event.device_time_total, 1))
        for event in profile.key_averages()
        if event.device_time_total > 0
    ]
    return sorted(rows, key=lambda row: -row[2])
