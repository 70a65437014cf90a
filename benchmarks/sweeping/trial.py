"""What a worker does: it prepares and checks a workload, and later times it."""

import contextlib
import gc
import os
import threading
import time
from collections.abc import Collection, Iterator
from pathlib import Path

import torch

from benchmarks import timing
from benchmarks.sweeping import c_interface, model_interfaces, pairing
from benchmarks.sweeping.workload import Workload

_BLOCK_SECONDS = 0.015
# No round begins after this long.
_ENOUGH_SECONDS = 1.5

_pair: pairing.Pair | None = None


def prepare(name: str, threads: int, folder: str) -> dict[str, str]:
    """Returns the peer's name, or why the workload is skipped."""
    global _pair
    _pair = None
    torch.set_num_threads(threads)
    workload = Workload.parse(name)
    interface = c_interface if workload.interface == "cc" else model_interfaces
    try:
        _pair = interface.pair(workload, Path(folder))
    except pairing.NoPeer as error:
        return {"skipped": str(error)}
    pairing.check(_pair, workload.type)
    return {"peer": _pair.peer}


def _place_threads(caller: Collection[int], others: Collection[int]) -> None:
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(ProcessLookupError):
            is_caller = int(task.name) == threading.get_native_id()
            os.sched_setaffinity(
                int(task.name), caller if is_caller else others
            )


@contextlib.contextmanager
def _undisturbed() -> Iterator[None]:
    """Stops the collector, and gives the caller a core of its own.

    On a busy machine Linux may put it beside a thread that spins, and each
    barrier then costs a time slice.
    """
    cores = sorted(os.sched_getaffinity(0))
    _place_threads(cores[:1], cores[1:] or cores)
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
        _place_threads(cores, cores)


def measure(rounds: int) -> dict[str, list[float]]:
    """Returns the seconds of a call of `ours` and `theirs`, in each round."""
    assert _pair
    calls = {"ours": _pair.ours, "theirs": _pair.theirs}
    pause = 0 if _pair.share_threads else timing.PAUSE_SECONDS
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    end = time.monotonic() + _ENOUGH_SECONDS
    with _undisturbed():
        for _ in range(rounds):
            times = timing.interleave(calls, 1, _BLOCK_SECONDS, pause)
            for name in calls:
                seconds[name] += times[name]
            if time.monotonic() > end:
                break
    return seconds
