"""What all workloads of a run share: settings, environments and a store."""

import hashlib
import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.peers.worker import Failure, Worker
from tools import runfiles

# Where these are set, OpenBLAS does not choose its best kernels.
_UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
_THREADS = ("MKL_NUM_THREADS", "OMP_NUM_THREADS")
# What the stored files depend on, beside the environment's packages.
_RECIPES = (
    "benchmarks/workloads.py",
    "benchmarks/quantizing.py",
    "benchmarks/peers/exports.py",
)


def default_store() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache, "polyloom/benchmarks")


def variables(threads: int) -> dict[str, str]:
    """Returns the environment in which every contender runs."""
    inherited = {k: v for k, v in os.environ.items() if k not in _UNSET}
    untuned = {"POLYLOOM_RECIPES": "none"}
    return inherited | dict.fromkeys(_THREADS, str(threads)) | untuned


def polyloom_command() -> Path:
    """An installed package has its command beside Python."""
    installed = Path(sys.executable).with_name("polyloom")
    return (
        installed if installed.exists() else runfiles.path("compiler/compiler")
    )


class Venue:
    """Makes the workers. That of PyTorch serves all workloads."""

    def __init__(
        self, store: Path, threads: int, patience: float, reuse: bool
    ) -> None:
        digest = hashlib.sha256(sys.prefix.encode())
        for recipe in _RECIPES:
            digest.update(runfiles.path(recipe).read_bytes())
        self.store = store.absolute() / digest.hexdigest()[:12]
        self.reuse = reuse
        self._patience = patience
        self._start = time.monotonic()
        self._prefixes: dict[str, Path | None] = {}
        self.variables = variables(threads)
        # Without SLEEF, conda-forge's Inductor silently emits scalar code.
        inductor = {
            "CXX": os.environ.get("CXX", "g++"),
            "LD_PRELOAD": f"{sys.prefix}/lib/libsleef.so",
        }
        self.pytorch = Worker(
            Path(sys.prefix), self.variables | inductor, patience
        )

    def worker(self, environment: str | None = None) -> Worker:
        """Returns a new one, in this environment or one that is named."""
        prefix = self._install(environment) if environment else sys.prefix
        return Worker(Path(prefix), self.variables, self._patience)

    def say(self, message: str) -> None:
        seconds = time.monotonic() - self._start
        print(f"[{seconds:4.0f} s] {message}", file=sys.stderr, flush=True)

    def close(self) -> None:
        self.pytorch.close()

    def _install(self, name: str) -> Path:
        if name not in self._prefixes:
            root = os.environ["BUILD_WORKSPACE_DIRECTORY"]
            command = f"{root}/tools/environment", name
            done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
            prefix = Path(done.stdout.strip())
            self._prefixes[name] = None if done.returncode else prefix
        if installed := self._prefixes[name]:
            return installed
        raise Failure(f"`tools/environment {name}` cannot install it")
