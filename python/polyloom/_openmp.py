"""Loads the OpenMP runtime that PyTorch has, or will have once imported.

The idle threads of a runtime spin, so two runtimes would take turns at slowing
each other. Compiled libraries borrow the team of the first one in the global
scope.
"""

import contextlib
import ctypes
import importlib.util
import os
from pathlib import Path

_PF_FORKNOEXEC = 0x40


def _has_forked() -> bool:
    """Whether this process has forked off since it started its program."""
    after_name = Path("/proc/self/stat").read_bytes().rpartition(b")")[2]
    return bool(int(after_name.split()[6]) & _PF_FORKNOEXEC)


# After a fork, GNU's runtime would wait for threads that are not there.
is_forked = _has_forked()


def _note_fork() -> None:
    global is_forked
    is_forked = True


def _runtime() -> str:
    torch = importlib.util.find_spec("torch")
    if torch is not None and torch.origin is not None:
        for bundled in Path(torch.origin).parent.glob("lib/libgomp*.so*"):
            return str(bundled)
    # In a conda environment, this name finds the environment's own.
    return "libgomp.so.1"


with contextlib.suppress(OSError):  # Then the core's own copy serves.
    ctypes.CDLL(_runtime(), ctypes.RTLD_GLOBAL)
os.register_at_fork(after_in_child=_note_fork)
