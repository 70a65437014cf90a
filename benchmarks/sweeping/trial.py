"""What a worker does: it prepares and checks a workload, and later times it."""

import gc
import time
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


def measure(rounds: int) -> dict[str, list[float]]:
    """Returns the seconds of a call of `ours` and `theirs`, in each round."""
    assert _pair
    calls = {"ours": _pair.ours, "theirs": _pair.theirs}
    pause = 0 if _pair.share_threads else timing.PAUSE_SECONDS
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    end = time.monotonic() + _ENOUGH_SECONDS
    gc.disable()
    try:
        for _ in range(rounds):
            times = timing.interleave(calls, 1, _BLOCK_SECONDS, pause)
            for name in calls:
                seconds[name] += times[name]
            if time.monotonic() > end:
                break
    finally:
        gc.enable()
    return seconds
