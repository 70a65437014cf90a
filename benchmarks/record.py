"""Runs the benchmark suites, and adds their results to a history folder."""

import argparse
import datetime
import itertools
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks import arguments
from benchmarks.history import reading, results
from tools import runfiles

_SUITES = ("kernels", "nests", "models", "sweep")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="record", description=__doc__)
    add = parser.add_argument
    add("history", type=Path, help="the folder, which is made if need be")
    add(
        "--suites",
        type=arguments.subset_of(_SUITES),
        default=",".join(_SUITES),
        help="some of %(default)s",
    )
    add("--rounds", type=arguments.positive, default=5)
    add("--threads", type=arguments.positive, default=2)
    for suite in _SUITES:
        add(
            f"--{suite}",
            type=shlex.split,
            default="",
            metavar="WORDS",
            help=f"more arguments of that suite, as in --{suite}='...'",
        )
    return parser


def _command(suite: str, options: argparse.Namespace, out: Path) -> list[str]:
    if suite == "kernels":
        return [
            str(runfiles.path("benchmarks/kernels")),
            f"--benchmark_out={out}",
            f"--benchmark_repetitions={options.rounds}",
            "--benchmark_enable_random_interleaving",
            "--benchmark_display_aggregates_only",
            "--benchmark_min_time=0.2s",
        ]
    module = {
        "nests": ["benchmarks.nests.compare"],
        "models": [
            "benchmarks.versus_peers",
            "--profile",
            "--peers=eager,inductor,onnxruntime,openvino,from-onnx",
        ],
        "sweep": ["benchmarks.sweep"],
    }[suite]
    sizes = [f"--rounds={options.rounds}", f"--threads={options.threads}"]
    return [sys.executable, "-BPs", "-m", *module, *sizes, f"--json={out}"]


def _add(file: results.Json, suite: str, options: argparse.Namespace) -> bool:
    """Returns whether all is well. What a failing suite measured is kept."""
    print(f"\n## {suite}\n", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, f"{suite}.json")
        status = subprocess.call(
            _command(suite, options, output) + getattr(options, suite),
            env=os.environ | {"OMP_NUM_THREADS": str(options.threads)},
        )
        try:
            part = reading.load(output)
        except reading.Unreadable:
            return False
    if suite == "kernels":
        for row in part["benchmarks"]:
            name = f"kernels/{row['run_name']}/threads:{options.threads}"
            row["name"] = row["name"].replace(row["run_name"], name, 1)
            row["run_name"] = name
    file["benchmarks"] += part["benchmarks"]
    file["profiles"] += part.get("profiles", [])
    errors = any(row.get("error_occurred") for row in part["benchmarks"])
    return status == 0 and not errors


def _claim(path: Path) -> bool:
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def _new_path(history: Path, context: results.Json) -> Path:
    """Makes the file, so that a run of the same second takes another."""
    date = datetime.datetime.fromisoformat(context["date"])
    stem = f"{date:%Y%m%d-%H%M%S}-{context.get('commit', '')[:7]}".rstrip("-")
    stems = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2)))
    paths = (history / f"{stem}.json" for stem in stems)
    return next(filter(_claim, paths))


def main(words: Sequence[str] | None = None) -> int:
    """Returns 1 if a suite has failed."""
    parser = _parser()
    options = parser.parse_args(words)
    try:
        options.history.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(
            f"cannot make the folder {error.filename}: {error.strerror}"
        )
    file = results.new_file()
    path = None
    failed = []
    for suite in dict.fromkeys(options.suites):
        if not _add(file, suite, options):
            failed.append(suite)
        if file["benchmarks"]:  # An interruption keeps the finished suites.
            path = path or _new_path(options.history, file["context"])
            results.write(file, path)
    print(f"\nWrote {path}" if file["benchmarks"] else "\nNothing was measured")
    if failed:
        print(f"record: failures in {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
