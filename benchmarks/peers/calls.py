"""The calls that a worker holds ready to be timed. Needs only NumPy.

A workload's scratch folder has input0.npy, ..., and eager's expected.npy.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from benchmarks import timing

# What is known of a variant before it is timed: fields of comparison.Entry.
Facts = dict[str, Any]

_CALLS: dict[str, timing.Call] = {}


def inputs(scratch: str) -> list[npt.NDArray[Any]]:
    return [np.load(file) for file in sorted(Path(scratch).glob("input*.npy"))]


def _peak_bytes() -> int:
    """Unlike getrusage's figure, this does not start at the parent's peak."""
    status = Path("/proc/self/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024


def _error(result: Any, scratch: str) -> float:
    # NumPy has no bfloat16.
    actual = np.asarray(result.float() if hasattr(result, "float") else result)
    expected = np.load(Path(scratch, "expected.npy"))
    if actual.shape != expected.shape:
        raise ValueError(f"the result is {actual.shape}, not {expected.shape}")
    squares = np.square(actual - expected).sum(dtype=np.float64)
    return float(np.sqrt(squares / np.square(expected).sum(dtype=np.float64)))


def hold(key: str, call: timing.Call) -> None:
    _CALLS[key] = call


def hold_checked(key: str, call: timing.Call, scratch: str) -> Facts:
    """Holds a call that must give eager's result."""
    hold(key, call)
    return {"error": _error(call(), scratch)}


def hold_alone(key: str, call: timing.Call, scratch: str) -> Facts:
    """The same in a process that does nothing else, whose memory so counts."""
    hold(key, call)
    call()  # A runtime may plan its memory from the first call.
    result = call()
    return {"peak_bytes": _peak_bytes(), "error": _error(result, scratch)}


def time_block(key: str) -> float:
    if key not in _CALLS:
        raise LookupError("lost, when another contender ended their process")
    return timing.time_block(_CALLS[key])


def forget() -> None:
    _CALLS.clear()
