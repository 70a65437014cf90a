"""Runs a command with little memory, as on input that it should refuse."""

import resource
import subprocess
from pathlib import Path

_MOST_BYTES = 512 << 20


def _cap() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        command, capture_output=True, text=True, timeout=120, preexec_fn=_cap
    )
