"""NVIDIA's own compilers, from the pinned environment."""

import re
from dataclasses import dataclass
from pathlib import Path

from benchmarks.gpu.toolkit import call, compile_kernels
from tests.cuda.emulator import testing as emulator
from tools import runfiles

ARCHITECTURES = ("sm_80", "sm_90")
PREFIX = Path(
    runfiles.path("../polyloom_cuda_environment/prefix.txt").read_text()
)
NVRTC = str(PREFIX / "lib/libnvrtc.so.13")

_RESOURCES = re.compile(
    r"Function properties for (\w+)\D+(\d+) bytes stack frame, "
    r"(\d+) bytes spill stores"
)


@dataclass
class Kernel:
    """What ptxas says of a kernel."""

    name: str
    stack_bytes: int
    spilled_bytes: int


def assemble(source: str, architecture: str) -> list[Kernel]:
    """Compiles device code to machine code, and fails on a warning."""
    # Formulas that suit all integer types compare unsigned ones with zero.
    flags = ["-Xptxas=-v", "--diag-suppress=186"]
    results = compile_kernels(NVRTC, source, architecture, flags)
    log = results["ProgramLog"].decode()
    assert "warning" not in log, log
    assert "serialized" not in log, log
    kernels = [
        Kernel(name, int(stack), int(spilled))
        for name, stack, spilled in _RESOURCES.findall(log)
        if "kernel" in name
    ]
    assert len(kernels) == source.count("__launch_bounds__"), log
    return kernels


def machine_code(source: str, architecture: str, folder: Path) -> str:
    """Returns the listing of the kernels."""
    cubin = folder / "kernels.cubin"
    cubin.write_bytes(compile_kernels(NVRTC, source, architecture)["CUBIN"])
    return call(PREFIX / "bin/nvdisasm", cubin)


def spills(folder: Path) -> dict[str, int]:
    """Compiles the sources that the emulator kept in `folder`.

    Returns the bytes that kernels spill, for each architecture where any does.
    """
    sources = [path.read_text() for path in folder.glob("*.cu")]
    assert sources
    totals = {
        architecture: sum(
            kernel.spilled_bytes
            for source in sources
            for kernel in assemble(source, architecture)
        )
        for architecture in ARCHITECTURES
    }
    return {name: total for name, total in totals.items() if total}


def nvcc_environment(**settings: object) -> dict[str, str]:
    """Returns an environment whose `nvcc` links programs for the emulator."""
    env = emulator.environment(**settings)
    return env | {
        "PATH": f"{PREFIX}/bin:{env['PATH']}",
        "NVCC_CCBIN": f"{PREFIX}/bin/x86_64-conda-linux-gnu-g++",
        # New tags let LD_LIBRARY_PATH come before the toolkit's own folder.
        "NVCC_APPEND_FLAGS": "-cudart none -Xlinker --enable-new-dtags,"
        f"--allow-shlib-undefined,{emulator.FOLDER}/libcudart.so.13",
    }
