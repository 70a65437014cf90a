"""A process that runs functions on request, and is frozen in between.

Each runtime so gets its own packages, threads and peak memory, and its idle
threads cannot spin while another is timed.
"""

import contextlib
import importlib
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from tools import runfiles

_MODULE = "benchmarks.peers.worker"


class Failure(Exception):
    """A function raised, took too long, or ended its process."""


class Worker:
    """Starts on the first call, and again on the one after a crash."""

    def __init__(
        self, prefix: Path, environment: Mapping[str, str], patience: float
    ) -> None:
        self._command = [f"{prefix}/bin/python", "-BPs", "-m", _MODULE]
        path = f"{prefix}/bin{os.pathsep}{os.environ.get('PATH', os.defpath)}"
        modules = [str(runfiles.path(".")), environment.get("PYTHONPATH", "")]
        self._environment = {
            **environment,
            "PATH": path,
            "PYTHONPATH": os.pathsep.join(filter(None, modules)),
        }
        self._patience = patience
        self._process: subprocess.Popen[str] | None = None
        self._resources = contextlib.ExitStack()
        # Held while the process starts or ends, and while it is paused.
        self._gate = threading.Lock()
        self._paused_seconds = 0.0

    def call(self, function: str, *arguments: object) -> Any:
        """Calls "package.module.function". Values travel as JSON."""
        with self._gate:
            process = self._process or self._start()
            os.killpg(process.pid, signal.SIGCONT)
        assert process.stdin and process.stdout
        request = json.dumps([function, arguments], default=os.fspath)
        with contextlib.suppress(BrokenPipeError):  # No answer tells of it.
            print(request, file=process.stdin, flush=True)
        if not self._answers(process.stdout):
            self.close()
            raise Failure(f"no answer in {self._patience:g} s")
        if not (line := process.stdout.readline()):
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            self._log.seek(0)
            last_words = self._log.read().strip().splitlines()[-1:]
            self.close()
            status = f"its process ended with status {process.returncode}"
            raise Failure(": ".join([status, *last_words]))
        os.killpg(process.pid, signal.SIGSTOP)
        answer = json.loads(line)
        if "failure" in answer:
            raise Failure(answer["failure"])
        return answer["result"]

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Suspends the call that another thread is making, if there is one."""
        with self._gate:
            start = time.monotonic()
            self._signal(signal.SIGSTOP)
            try:
                yield
            finally:
                self._signal(signal.SIGCONT)
                self._paused_seconds += time.monotonic() - start

    def close(self) -> None:
        """Ends the process, and any compiler that it has started."""
        with self._gate:
            self._signal(signal.SIGKILL)
            self._process = None
            with contextlib.suppress(BrokenPipeError):
                self._resources.close()

    def _signal(self, number: signal.Signals) -> None:
        if self._process:
            os.killpg(self._process.pid, number)

    def _answers(self, pipe: IO[str]) -> bool:
        """Waits for as long as patience lasts. Pauses do not use it up."""
        seconds = self._patience
        while seconds:
            before = self._paused_seconds
            if select.select([pipe], [], [], seconds)[0]:
                return True
            with self._gate:
                seconds = self._paused_seconds - before
        return False

    def _start(self) -> subprocess.Popen[str]:
        keep = self._resources.enter_context
        self._log = keep(tempfile.TemporaryFile("w+", errors="replace"))  # noqa: SIM115
        self._process = keep(
            subprocess.Popen(
                self._command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                text=True,
                env=self._environment,
                process_group=0,
            )
        )
        return self._process


def _serve() -> None:
    # What the libraries print goes to the log, and not among the answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    for line in sys.stdin:
        name, arguments = json.loads(line)
        module, _, function = name.rpartition(".")
        try:
            call = getattr(importlib.import_module(module), function)
            answer = {"result": call(*arguments)}
        except Exception as error:
            cause = "".join(traceback.format_exception_only(error))
            answer = {"failure": cause.strip()}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    _serve()
