"""Runs the command line, and measures what that takes."""

import dataclasses
import os
import subprocess
import sys
import time
from pathlib import Path

from tools import runfiles


@dataclasses.dataclass(frozen=True)
class Cost:
    """What one run of `polyloom` took."""

    seconds: float
    peak_bytes: int


# A child starts out with its parent's peak memory, so a small parent is needed.
_PRINT_PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def run(*arguments: str | Path) -> Cost:
    """Runs it without the cache, and raises if it fails."""
    launcher = [sys.executable, "-S", "-c", _PRINT_PEAK]
    start = time.perf_counter()
    kibibytes = subprocess.check_output(
        [*launcher, runfiles.path("compiler/compiler"), *arguments],
        env={**os.environ, "POLYLOOM_CACHE_MEGABYTES": "0"},
    )
    return Cost(time.perf_counter() - start, int(kibibytes) * 1024)
