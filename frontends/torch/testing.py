"""Exports PyTorch code, runs it with `polyloom`, and compares with eager."""

import copy
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from tools import runfiles

Model = Callable[..., Any]
Inputs = Sequence[torch.Tensor]


class RefusedError(Exception):
    """`polyloom` refused its input, with this message."""


class _Function(torch.nn.Module):
    def __init__(self, function: Model) -> None:
        super().__init__()
        self.function = function

    def forward(self, *args: torch.Tensor) -> Any:
        return self.function(*args)


def randoms(*shapes: Sequence[int]) -> list[torch.Tensor]:
    return [torch.randn(shape) for shape in shapes]


def export(
    model: Model,
    inputs: Inputs,
    path: Path,
    decompose: bool = False,
    dynamic_shapes: tuple[Any, ...] | None = None,
) -> Path:
    """Saves a module or function to `path`, and returns that."""
    if not isinstance(model, torch.nn.Module):
        model = _Function(model)
        dynamic_shapes = dynamic_shapes and (dynamic_shapes,)
    program = torch.export.export(
        model, copy.deepcopy(tuple(inputs)), dynamic_shapes=dynamic_shapes
    )
    if decompose:
        program = program.run_decompositions()
    torch.export.save(program, path)
    return path


def polyloom(*arguments: str | Path) -> None:
    """Runs the command line, and raises RefusedError on exit status 1."""
    command = [runfiles.path("compiler/compiler"), *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode == 1:
        raise RefusedError(result.stderr)
    assert result.returncode == 0, (result.returncode, result.stderr)


def text(path: Path, optimized: bool = False) -> str:
    """The graph in its text form."""
    output = path.with_suffix(".txt")
    level = [] if optimized else ["-O0"]
    polyloom("compile", path, "--emit", "text", "-o", output, *level)
    return output.read_text()


def run(path: Path, inputs: Inputs) -> list[torch.Tensor]:
    """Returns the outputs, followed by the inputs that were changed."""
    arguments: list[str | Path] = []
    for index, tensor in enumerate(inputs):
        file = path.parent / f"input{index}.npy"
        np.save(file, tensor.numpy())
        arguments += ["--input", file]
    output = path.parent / "output.npz"
    polyloom("run", path, *arguments, "--output", output)
    with np.load(output) as arrays:
        return [torch.from_numpy(array) for array in arrays.values()]


def run_eager(model: Model, inputs: Inputs) -> list[torch.Tensor]:
    """Returns what run() should."""
    inputs = copy.deepcopy(inputs)
    versions = [tensor._version for tensor in inputs]
    with torch.no_grad():
        outputs = pytree.tree_leaves(model(*inputs))
    return [torch.as_tensor(x) for x in outputs if x is not None] + [
        tensor
        for tensor, version in zip(inputs, versions, strict=True)
        if tensor._version != version
    ]


def assert_matches(
    path: Path,
    model: Model,
    inputs: Inputs,
    rtol: float = 1e-4,
    atol: float = 1e-5,
) -> None:
    """Compares types, shapes and values; NaN equals NaN."""
    torch.testing.assert_close(
        run(path, inputs),
        run_eager(model, inputs),
        rtol=rtol,
        atol=atol,
        equal_nan=True,
    )
