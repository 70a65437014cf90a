"""Builds, checks and times the programs of this folder on the first GPU.

Needs PyTorch with CUDA, and nvcc and compute-sanitizer on the path. With
Polyloom's wheel installed, it runs torch.compile too. The exit status is 1 if
anything is wrong or has not run; a missed target is only shown.
"""

import argparse
import importlib.util
import json
import os
import re
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.gpu import habits, models, toolkit
from benchmarks.gpu.device import Driver
from benchmarks.gpu.jobs import Figures, Jobs
from benchmarks.gpu.timer import Timer

_FOLDER = Path(__file__).absolute().parent
_SANITIZERS = ("memcheck", "racecheck", "synccheck")
# Of the workloads, the others would take minutes under a sanitizer.
_SANITIZED_WORKLOAD = "workloads/resnet18"
_CONTENDERS = ("ours", "copy", "eager", "compiled")
_RESULT = "result: "
_CHECKING_PROCESSES = 4
_TIMED_TOGETHER = (("workloads", "stencils"), ("models",))


def _programs(only: str, *kinds: str) -> list[str]:
    names = [f"{x.parent.name}/{x.stem}" for x in _FOLDER.glob("*/*.cu")]
    if importlib.util.find_spec("polyloom"):
        names += [f"models/{name}" for name in models.MODELS]
        names += [f"habits/{name}" for name in habits.HABITS]
    return sorted(
        name
        for name in names
        if name.startswith(kinds) and re.search(only, name)
    )


def _build(program: str, architecture: str, nvrtc: str) -> None:
    path = _FOLDER / program
    library, host = path.with_suffix(".so"), path.with_suffix(".host.c")
    if program.startswith("operators/"):
        toolkit.build_with_nvrtc(library, architecture, nvrtc)
    elif program.startswith("workloads/"):
        toolkit.build_with_nvcc(library, architecture)
    elif program.startswith("stencils/"):
        toolkit.build_with_nvcc(library, architecture, host)
    elif program.startswith("nests/"):
        flags = [
            f"-DSHRINK={_settings()['shrink']}",
            str(_FOLDER / "harness.c"),
        ]
        toolkit.build_with_nvcc(path, architecture, host, *flags)
        plain = [f"{path}.c", "-o", f"{path}_plain"]
        toolkit.call("nvcc", "-O2", "-cudart", "none", *flags, *plain)


def _settings() -> Any:
    return json.loads((_FOLDER / "settings.json").read_text())


def _work(options: argparse.Namespace) -> None:
    """Prints a line for each of the programs that a _Runner hands over."""
    small = _settings()["small"]
    timer = Timer(_FOLDER / "lock", options.timed or [], small, options.seconds)
    jobs = Jobs(small, options.peer_device, timer)
    for program in options.programs:
        try:
            result = getattr(jobs, Path(program).parent.name)(_FOLDER / program)
        except Exception:
            result = {"failure": traceback.format_exc(limit=-6)}
        print(_RESULT + json.dumps([program, result]), flush=True)


class _Runner:
    """Runs programs in other processes: a kernel's fault ruins its context."""

    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._deadline = time.monotonic() + options.seconds
        self.failures: dict[str, str] = {}
        self.logs: dict[str, str] = {}

    def _fail(self, name: str, message: str) -> None:
        self.failures[name] = message
        print(f"FAILED {name}\n{message[-3000:]}\n", flush=True)

    def build(self, program: str, architecture: str, nvrtc: str) -> None:
        try:
            if time.monotonic() > self._deadline:
                raise RuntimeError("not built: out of time")
            _build(program, architecture, nvrtc)
        except (OSError, RuntimeError) as error:
            self._fail(program, str(error))

    def _output_of(self, command: Sequence[str]) -> tuple[bool, str]:
        try:
            process = subprocess.Popen(
                command,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                start_new_session=True,
            )
        except OSError as error:
            return False, str(error)
        try:
            seconds = max(self._deadline - time.monotonic(), 0)
            output, _ = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return False, process.communicate()[0] + "\nout of time"
        if process.returncode < 0:
            output += f"\nended by {signal.Signals(-process.returncode).name}"
        return process.returncode == 0, output

    def run(
        self, programs: Sequence[str], timed: bool = False, sanitizer: str = ""
    ) -> dict[str, Figures]:
        """Returns the figures of the programs that pass."""
        programs = [name for name in programs if name not in self.failures]
        if not programs:
            return {}
        command = [sys.executable, "-X", "faulthandler", __file__]
        command += ["--programs", *programs]
        # PyTorch's own kernels stay out of a sanitizer's way.
        command += [
            "--peer-device",
            "cpu" if sanitizer else self._options.peer_device,
        ]
        command += ["--timed", *self._options.timed] if timed else []
        # One that hangs must leave the others some time to be timed in.
        left = self._deadline - time.monotonic()
        command += ["--seconds", str(0.8 * left)]
        if sanitizer:
            tool = ["--tool", sanitizer, "--error-exitcode", "1"]
            command = ["compute-sanitizer", *tool, *command]
        succeeded, output = self._output_of(command)
        lines = output.splitlines()
        log = "\n".join(x for x in lines if not x.startswith(_RESULT))
        results = dict(
            json.loads(line.removeprefix(_RESULT))
            for line in lines
            if line.startswith(_RESULT)
        )
        missing = [name for name in programs if name not in results]
        if missing or not succeeded:
            self._fail(sanitizer or " ".join(missing or programs), log)
        for name, result in results.items():
            if "failure" in result:
                message = f"{log}\n{result['failure']}"
                self._fail(f"{sanitizer} {name}".strip(), message)
        self.logs[" ".join([sanitizer, programs[0]]).strip()] = log
        return {k: v for k, v in results.items() if "failure" not in v}


def _print_row(program: str, figures: Figures) -> None:
    times = "".join(
        f"{1e3 * figures[name]:10.3f}" if name in figures else " " * 10
        for name in _CONTENDERS
    )
    peers = [name for name in _CONTENDERS[1:] if name in figures]
    peer = min(peers, key=figures.__getitem__)
    share = figures[peer] / figures["ours"]
    row = f"{program:30}{figures['error']:8.1e}{times}  {share:.0%} of {peer}"
    if target := figures["target"]:
        row += f"; target {target:.0%} {'met' if share >= target else 'MISSED'}"
    print(row, flush=True)


def _run_all(options: argparse.Namespace) -> int:
    runner = _Runner(options)
    architecture, nvrtc = Driver().architecture(), toolkit.find_nvrtc()
    timed = _programs(options.only, "workloads", "stencils", "models")
    checked = _programs(options.only, "operators", "nests")
    alone = _programs(options.only, "habits")
    print(f"Building {len(timed + checked)} programs for {architecture}")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        builds = [
            pool.submit(runner.build, program, architecture, nvrtc)
            for program in timed + checked
        ]
    for build in builds:
        build.result()

    sanitized = _programs(options.only, "operators", _SANITIZED_WORKLOAD)
    groups = [
        checked[i::_CHECKING_PROCESSES] for i in range(_CHECKING_PROCESSES)
    ]
    groups += [[program] for program in alone]
    # All at once would not fit into 80 GB.
    report: dict[str, Figures] = {}
    for kinds in _TIMED_TOGETHER:
        with ThreadPoolExecutor(max(len(timed), 1)) as pool:
            rows = [
                pool.submit(runner.run, [name], timed=True)
                for name in _programs(options.only, *kinds)
            ]
        report |= {k: v for row in rows for k, v in row.result().items()}
    with ThreadPoolExecutor(len(groups) + len(_SANITIZERS)) as pool:
        parts = [pool.submit(runner.run, group) for group in groups]
        tools = {
            tool: pool.submit(runner.run, sanitized, sanitizer=tool)
            for tool in options.sanitizers
        }

    print("Milliseconds; PyTorch has TF32 off")
    columns = ("polyloom", "copy", "eager", "compiled")
    print(f"{'error':>38}" + "".join(f"{name:>10}" for name in columns))
    for name, figures in report.items():
        _print_row(name, figures)
    right = len(report) + sum(len(part.result()) for part in parts)
    print(f"{right} of {len(timed + checked + alone)} programs are right")
    for tool, passed in tools.items():
        verdict = "FAILED" if tool in runner.failures else "no errors"
        print(f"{tool}: {verdict} in {len(passed.result())} programs")
    results = {
        "figures": report,
        "failures": runner.failures,
        "logs": runner.logs,
    }
    (_FOLDER / "results.json").write_text(json.dumps(results, indent=1))
    return 1 if runner.failures else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--seconds", type=float, default=460, help="when to give up"
    )
    parser.add_argument(
        "--peer-device", default="cuda", help="where PyTorch runs"
    )
    parser.add_argument(
        "--programs", nargs="+", help="check only these, once they are built"
    )
    parser.add_argument(
        "--only", default="", help="a regular expression for KIND/NAME"
    )
    parser.add_argument(
        "--timed", nargs="+", choices=_CONTENDERS, help="all, by default"
    )
    parser.add_argument(
        "--sanitizers", nargs="*", choices=_SANITIZERS, default=_SANITIZERS
    )
    options = parser.parse_args()
    if options.programs:
        _work(options)
        return 0
    options.timed = options.timed or _CONTENDERS
    try:
        return _run_all(options)
    except (OSError, RuntimeError) as error:
        print(f"cannot run here: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
