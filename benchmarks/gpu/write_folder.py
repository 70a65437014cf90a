"""Writes a folder that tests the CUDA target on a machine with a GPU.

There, run `python FOLDER/run.py`.
"""

import argparse
import json
import pickle
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch

from benchmarks.gpu import weights, workloads
from benchmarks.nests import suite
from frontends.torch import testing
from tests.cuda import cases
from tools import runfiles

_MOST_BYTES = 50_000_000
_MODULES = (
    "device",
    "habits",
    "jobs",
    "models",
    "timer",
    "toolkit",
    "weights",
    "workloads",
)


class _Writer:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self._options, self._folder = options, options.folder
        self._exported = scratch / "model.pt2"
        self._shrink = 32 if options.small else 4

    def _wants(self, program: str) -> bool:
        return re.search(self._options.only, program) is not None

    def _emit(self, source: Path, program: str, flags: Sequence[str]) -> Path:
        output: Path = self._folder / f"{program}.cu"
        output.parent.mkdir(exist_ok=True)
        target = ["--target", "cuda", "--gpu", self._options.gpu, *flags]
        target += ["--recipes", "none"]
        testing.polyloom(
            "compile", source, *target, "--emit", "source", "-o", output
        )
        output.with_suffix(".h").unlink(missing_ok=True)
        return output

    def scripts(self) -> None:
        package = self._folder / "benchmarks/gpu"
        package.mkdir(parents=True)
        for folder in (package, package.parent):
            (folder / "__init__.py").touch()
        here = runfiles.path("benchmarks/gpu")
        shutil.copyfile(here / "run.py", self._folder / "run.py")
        for module in _MODULES:
            shutil.copyfile(here / f"{module}.py", package / f"{module}.py")
        settings = {"small": self._options.small, "shrink": self._shrink}
        (self._folder / "settings.json").write_text(json.dumps(settings))

    def operators(self) -> None:
        for number, (name, make) in enumerate(cases.operator_cases().items()):
            if not self._wants(f"operators/{name}"):
                continue
            # A longer name would not be that of the library's functions.
            program = f"operators/{name[:40]}_{number}"
            for index, case in enumerate(make()):
                testing.export(case.model, case.inputs, self._exported)
                source = self._emit(self._exported, f"{program}_{index}", [])
                expected = testing.run_eager(case.model, case.inputs)
                tolerances = {"rtol": 1e-4, "atol": 1e-5} | case.tolerances
                torch.save(
                    {
                        "inputs": list(case.inputs),
                        "expected": [x.detach().clone() for x in expected],
                        "tolerances": tolerances,
                    },
                    source.with_suffix(".pt"),
                )

    def workloads(self) -> None:
        for name, workload in workloads.workloads(self._options.small).items():
            if not self._wants(program := f"workloads/{name}"):
                continue
            model = workloads.seeded(workload.model())
            inputs = [
                torch.zeros(x, dtype=workload.dtype) for x in workload.inputs
            ]
            testing.export(model, inputs, self._exported)
            source = self._emit(self._exported, program, workload.flags)
            file = source.with_suffix(".weights.safetensors")
            recipe = weights.to_recipe(file.read_bytes(), model)
            source.with_suffix(".recipe").write_bytes(pickle.dumps(recipe))
            file.unlink()

    def nests(self) -> None:
        for name in ("harness.c", "harness.h"):
            source = runfiles.path(f"benchmarks/nests/{name}")
            shutil.copyfile(source, self._folder / name)
        for name, source in suite.KERNELS.items():
            if self._wants(program := f"nests/{name}"):
                output = self._emit(
                    source, program, [f"-DSHRINK={self._shrink}"]
                )
                shutil.copyfile(source, output.with_suffix(".c"))
        if self._wants(program := "stencils/jacobi"):
            self._emit(runfiles.path("benchmarks/gpu/jacobi.c"), program, [])


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="which must not exist")
    parser.add_argument("--gpu", default="sm_90", help="the GPU to tile for")
    parser.add_argument(
        "--only", default="", help="a regular expression for KIND/NAME"
    )
    parser.add_argument(
        "--small", action="store_true", help="sizes that suit the emulator"
    )
    options = parser.parse_args(arguments)
    if options.folder.exists():
        parser.error(f"{options.folder} exists")
    with tempfile.TemporaryDirectory() as scratch:
        writer = _Writer(options, Path(scratch))
        writer.scripts()
        writer.operators()
        writer.workloads()
        writer.nests()
    size = sum(path.stat().st_size for path in options.folder.rglob("*"))
    print(f"{options.folder}: {size / 1e6:.1f} MB")
    if size > _MOST_BYTES:
        raise SystemExit(f"that is more than {_MOST_BYTES / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
