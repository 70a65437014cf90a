"""A C function under `polyloom cc`, beside the plain compiler."""

import ctypes
import os
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from benchmarks import timing
from benchmarks.peers import venue
from benchmarks.sweeping.c_program import FLAGS, Loops
from benchmarks.sweeping.pairing import Pair
from benchmarks.sweeping.workload import Workload


def _run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"status {done.returncode}: {done.stderr}")


def _call(kernel: Any, sizes: Sequence[int], loops: Loops) -> timing.Call:
    arrays = [x.clone() for x in loops.arrays.values()]
    arguments = [*sizes, *(ctypes.c_void_p(x.data_ptr()) for x in arrays)]

    def call() -> list[torch.Tensor]:
        kernel(*arguments)
        return arrays

    return call


def pair(workload: Workload, folder: Path) -> Pair:
    sizes = dict(workload.values)
    flags, constant = (
        FLAGS[str(sizes.pop("flags"))],
        sizes.pop("sizes") == "constant",
    )
    torch.manual_seed(0)
    loops = workload.program.build(**sizes)
    enums = " ".join(f"enum {{ {k} = {v} }};" for k, v in sizes.items())
    constants, variables = (enums, {}) if constant else ("", sizes)
    cc = os.environ.get("POLYLOOM_CC", "cc")

    def build(
        name: str, dtype: torch.dtype, *compiler: str | Path
    ) -> Callable[[], Any]:
        arrays = {
            key: x.to(dtype) if x.is_floating_point() else x
            for key, x in loops.arrays.items()
        }
        typed, source = Loops(loops.body, arrays), folder / f"{name}.c"
        source.write_text(typed.source(dtype, constants, list(variables)))
        code, library = source.with_suffix(".o"), source.with_suffix(".so")
        _run(*compiler, *flags, "-fPIC", "-c", source, "-o", code)
        # Without the flags, or loading it might change the floating-point mode.
        _run(cc, "-shared", code, "-lm", "-o", library)
        kernel = ctypes.CDLL(str(library)).kernel
        return _call(kernel, [int(n) for n in variables.values()], typed)

    dtype = getattr(torch, workload.type)
    return Pair(
        "cc",
        build("ours", dtype, venue.polyloom_command(), "cc"),
        build("theirs", dtype, cc),
        lambda: build("exact", torch.float64, cc)(),
    )
