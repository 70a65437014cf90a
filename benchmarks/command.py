"""Compiles a module, and calls it through its C interface."""

import ctypes
import dataclasses
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import torch

from tools import runfiles

_FLOAT32 = 9  # POLYLOOM_FLOAT32


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("dtype", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
    )


def _describe(tensors: Sequence[torch.Tensor]) -> ctypes.Array[_Tensor]:
    if any(t.dtype != torch.float32 or not t.is_contiguous() for t in tensors):
        raise ValueError("only contiguous float32 tensors are passed on")
    descriptors = [
        _Tensor(
            t.data_ptr(),
            _FLOAT32,
            t.dim(),
            (ctypes.c_int64 * t.dim())(*t.shape),
        )
        for t in tensors
    ]
    return (_Tensor * len(tensors))(*descriptors)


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


def polyloom(*arguments: str | Path) -> Cost:
    """Runs the command line, and raises if it fails."""
    launcher = [sys.executable, "-S", "-c", _PRINT_PEAK]
    start = time.perf_counter()
    kibibytes = subprocess.check_output(
        [*launcher, runfiles.path("compiler/compiler"), *arguments]
    )
    return Cost(time.perf_counter() - start, int(kibibytes) * 1024)


class Library:
    """A module with float32 inputs and one output, compiled into `folder`."""

    def __init__(
        self,
        module: torch.nn.Module,
        inputs: tuple[torch.Tensor, ...],
        folder: Path,
        threads: int,
    ) -> None:
        program = torch.export.export(module, inputs)
        torch.export.save(program, folder / "model.pt2")
        (output,) = program.graph.output_node().args[0]
        self._output_shape = output.meta["val"].shape

        self.path = folder / "model.so"
        self.weights = folder / "model.weights.safetensors"
        self.compile_cost = polyloom(
            "compile",
            folder / "model.pt2",
            "-o",
            self.path,
            "--threads",
            str(threads),
        )
        self._library = ctypes.CDLL(str(self.path))
        self._model = ctypes.c_void_p()
        self._call(
            "create", os.fsencode(self.weights), ctypes.byref(self._model)
        )

    def __call__(self, *inputs: torch.Tensor) -> torch.Tensor:
        """Returns a new tensor, as the module does."""
        output = torch.empty(self._output_shape)
        self._call("run", self._model, _describe(inputs), _describe([output]))
        return output

    def close(self) -> None:
        """Frees the weights."""
        self._library.model_destroy(self._model)

    def _call(self, function: str, *arguments: object) -> None:
        error = ctypes.create_string_buffer(512)
        if getattr(self._library, f"model_{function}")(*arguments, error) != 0:
            raise RuntimeError(error.value.decode())
