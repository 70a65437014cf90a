"""Runs PyTorch code on the emulator, against the interpreter."""

import subprocess
from pathlib import Path

import torch

from frontends.torch import testing
from tests.cuda.emulator import testing as emulator
from tools import runfiles


def assert_matches_interpreter(
    folder: Path,
    model: testing.Model,
    inputs: testing.Inputs,
    tolerance: float = 1e-5,
) -> None:
    """Leaves the kernels' source in `folder`."""
    path = testing.export(model, inputs, folder / "model.pt2")
    files = [folder / f"input{index}" for index in range(len(inputs))]
    for file, tensor in zip(files, inputs, strict=True):
        flat = torch.empty(tensor.numel(), dtype=tensor.dtype)
        flat.copy_(tensor.detach().flatten())
        file.write_bytes(flat.view(torch.uint8).numpy().tobytes())
    program = runfiles.path("tests/cuda/against_interpreter")
    result = subprocess.run(
        [program, path, str(tolerance), *files],
        env=emulator.environment(sources=folder),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
