"""Writes results as Google Benchmark JSON; docs/dashboard.md has the format."""

import datetime
import json
import os
import platform
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

Json = dict[str, Any]

VERSION_KEY = "polyloom_format"
VERSION = 1
# A counter of this and a peer's name has the peer's time over ours.
SPEEDUP = "speedup:"


def _cpu_name() -> str:
    cpus = Path("/proc/cpuinfo").read_text()
    named = re.search(r"^model name\s*: (.*)", cpus, re.MULTILINE)
    name = named[1].strip() if named else platform.machine()
    # Virtual machines give many generations one name.
    numbers = re.search(r"cpu family\s*: (\d+)\nmodel\s*: (\d+)", cpus)
    return (
        f"{name} (family {numbers[1]}, model {numbers[2]})" if numbers else name
    )


def _checkout() -> Json:
    """Describes what `bazel run` has built, if that is in a git checkout."""
    if not (root := os.environ.get("BUILD_WORKSPACE_DIRECTORY")):
        return {}

    def git(*words: str) -> str:
        done = subprocess.run(["git", "-C", root, *words], capture_output=True)
        return done.stdout.decode(errors="replace").strip()

    commit, _, subject = git("log", "-1", "--format=%H %s").partition(" ")
    changes = git("status", "--porcelain", "--untracked-files=no")
    return {"commit": commit, "subject": subject, "modified": bool(changes)}


def new_file() -> Json:
    """Returns a file without results, for this machine, commit and time."""
    now = datetime.datetime.now(datetime.UTC)
    context = {
        VERSION_KEY: VERSION,
        "date": now.isoformat(timespec="seconds"),
        "cpu": _cpu_name(),
        "num_cpus": os.cpu_count(),
    }
    return {"context": context | _checkout(), "benchmarks": [], "profiles": []}


def _row(name: str, seconds: float, index: int, count: int) -> Json:
    return {
        "name": name,
        "run_name": name,
        "run_type": "iteration",
        "repetitions": count,
        "repetition_index": index,
        "iterations": 1,
        "real_time": seconds * 1e3,
        "cpu_time": seconds * 1e3,  # Other tools expect one.
        "time_unit": "ms",
    }


def timed(
    name: str,
    seconds: Sequence[float],
    peers: Mapping[str, Sequence[float]] | None = None,
    peak_bytes: int | None = None,
) -> list[Json]:
    """Returns a repetition for each round. `peers` has the same rounds."""
    rows = []
    for index, ours in enumerate(seconds):
        rows.append(row := _row(name, ours, index, len(seconds)))
        for peer, theirs in (peers or {}).items():
            row[SPEEDUP + peer] = theirs[index] / ours
        if peak_bytes:
            row["max_bytes_used"] = peak_bytes
    return rows


def failed(name: str, message: str) -> list[Json]:
    error = {"error_occurred": True, "error_message": message}
    return [_row(name, 0, 0, 1) | error]


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write(file: Json, path: Path) -> None:
    """After an interruption or a crash, the file is the old or the new one."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_text(json.dumps(file, indent=1) + "\n")
        _sync(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    _sync(path.parent)
