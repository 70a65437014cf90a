"""Builds and runs the kernels, and compares their results."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from tools import runfiles

Arrays = list[npt.NDArray[Any]]

POLYLOOM = runfiles.path("compiler/compiler")
_FOLDER = runfiles.path("benchmarks/nests")
KERNELS = {path.stem: path for path in sorted(_FOLDER.glob("kernels/*.c"))}

# Well above the rounding of a reordered sum of a few thousand terms.
_TOLERANCES = {"float32": 1e-4, "float64": 1e-11}
# Where these are set, OpenBLAS does not choose its best kernels.
_OPENBLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


class Failure(Exception):
    """A command failed, or its results are wrong."""


def call(*command: str | Path, env: dict[str, str] | None = None) -> str:
    """Returns what the command prints."""
    result = subprocess.run(command, capture_output=True, text=True, env=env)
    if result.returncode != 0:
        line = shlex.join(map(str, command))
        raise Failure(f"{line}: status {result.returncode}\n{result.stderr}")
    return result.stdout


@dataclass
class Workshop:
    """Where programs are made, and by which plain compiler."""

    folder: Path
    cc: str
    shrink: int
    threads: int

    def __post_init__(self) -> None:
        self._harness = self.compile("harness", _FOLDER / "harness.c", "-O2")

    def optimize(self, name: str, source: Path, *flags: str) -> Path:
        """Returns the object file that `polyloom cc` makes."""
        env = os.environ | {"POLYLOOM_CC": self.cc}
        return self._compile((POLYLOOM, "cc"), name, source, flags, env)

    def compile(
        self, name: str, source: Path, *flags: str, cc: str | None = None
    ) -> Path:
        """Returns an object file."""
        return self._compile((cc or self.cc,), name, source, flags)

    def _compile(
        self,
        command: tuple[str | Path, ...],
        name: str,
        source: Path,
        flags: tuple[str, ...],
        env: dict[str, str] | None = None,
    ) -> Path:
        output = self.folder / f"{name}.o"
        flags += (f"-DSHRINK={self.shrink}", f"-I{_FOLDER}/kernels")
        call(*command, *flags, "-c", source, "-o", output, env=env)
        return output

    def link(self, kernel: Path, libraries: Sequence[str] = ()) -> Path:
        """Returns the program of a kernel's object file."""
        program = kernel.with_suffix("")
        call(self.cc, kernel, self._harness, *libraries, "-lm", "-o", program)
        return program

    def run(self, program: Path, *arguments: Path) -> float:
        """Returns the kernel's seconds."""
        env = {
            k: v for k, v in os.environ.items() if k not in _OPENBLAS_OVERRIDES
        }
        env["OMP_NUM_THREADS"] = env["OPENBLAS_NUM_THREADS"] = str(self.threads)
        return float(call(program, *arguments, env=env))

    def results(self, program: Path) -> tuple[float, Arrays]:
        """Returns the kernel's seconds, and all arrays as it leaves them."""
        path = self.folder / "results"
        seconds = self.run(program, path)
        arrays = []
        with path.open("rb") as file:
            while header := file.readline():
                dtype, count = header.decode().split()
                arrays.append(np.fromfile(file, dtype, int(count)))
        path.unlink()
        return seconds, arrays


def check(actual: Arrays, expected: Arrays) -> None:
    """Raises Failure unless each element differs by no more than rounding."""
    for index, (a, b) in enumerate(zip(actual, expected, strict=True)):
        # An element that cancels has the rounding error of a typical one.
        size = np.abs(b) + np.abs(b).mean()
        right = np.abs(a - b) <= _TOLERANCES.get(b.dtype.name, 0) * size
        if not right.all():
            first = right.argmin()
            raise Failure(
                f"{(~right).sum()} elements of array {index} are wrong; "
                f"[{first}] is {a[first]}, not {b[first]}"
            )
