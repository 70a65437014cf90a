"""Compiles with the command line, and calls the library from a C program."""

import dataclasses
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

import torch

from tools import runfiles

LIBRARY = "model.so"
CC = Path(os.environ["CC"])

_TOLERANCES = {
    torch.float16: 2**-10,
    torch.float32: 2e-5,
    torch.float64: 1e-12,
}
_INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\s+(.*)$", re.MULTILINE)
_BRANCH = re.compile(r"(?:j\w+|b|b\.\w+|[ct]bn?z)\s.*?0x([0-9a-f]+) <")


def polyloom(*arguments: str | Path, status: int = 0) -> str:
    """Runs the command, and returns its standard error."""
    command = [runfiles.path("compiler/compiler"), *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result.stderr


def build_caller(compiler: str | Path) -> str:
    """Builds the program that calls the library of the current folder."""
    source = runfiles.path("tests/cpus/call_library.c")
    flags = ["-include", "model.h", "-ldl", "-o", "caller"]
    subprocess.run([compiler, source, *flags], check=True)
    return "./caller"


def call(
    caller: Sequence[str | Path], inputs: Sequence[torch.Tensor], threads: int
) -> subprocess.CompletedProcess[bytes]:
    """Runs that program."""
    return subprocess.run(
        [*caller, f"./{LIBRARY}", str(threads)],
        input=b"".join(x.view(torch.uint8).numpy().tobytes() for x in inputs),
        capture_output=True,
    )


def assert_results(
    called: subprocess.CompletedProcess[bytes],
    expected: Sequence[torch.Tensor],
) -> None:
    """Integers, bfloat16, NaN and infinity have to be equal."""
    assert called.returncode == 0, called.stderr.decode()
    data = torch.frombuffer(bytearray(called.stdout), dtype=torch.uint8)
    parts = torch.split(data, [x.nbytes for x in expected])
    for part, wanted in zip(parts, expected, strict=True):
        tolerance = _TOLERANCES.get(wanted.dtype, 0)
        torch.testing.assert_close(
            part.clone().view(wanted.dtype).view(wanted.shape),
            wanted,
            rtol=tolerance,
            atol=tolerance,
            equal_nan=True,
        )


@dataclasses.dataclass(frozen=True)
class Loop:
    """The instructions of an innermost loop."""

    instructions: list[str]

    def count(self, pattern: str) -> int:
        """Returns how many of them have a match of the regular expression."""
        return sum(bool(re.search(pattern, x)) for x in self.instructions)


def innermost_loops() -> list[Loop]:
    """Returns the library's runs of instructions that branch only back."""
    objdump = CC.with_name("llvm-objdump")
    listing = subprocess.check_output(
        [objdump, "--disassemble", "--no-show-raw-insn", LIBRARY], text=True
    )
    loops = []
    run: dict[int, str] = {}
    for address, instruction in _INSTRUCTION.findall(listing):
        run[int(address, 16)] = instruction
        if branch := _BRANCH.match(instruction):
            if (start := int(branch[1], 16)) in run:
                loops.append(Loop([x for at, x in run.items() if at >= start]))
            run = {}
    return loops
