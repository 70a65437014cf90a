"""Builds emitted sources with nvcc, or as `polyloom` does, with NVRTC."""

import ctypes as c
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

_HOST_START = "#ifndef __CUDA_ARCH__\n"


def call(*command: str | Path) -> str:
    """Returns what a command prints, and raises an error if it fails."""
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        line = shlex.join(map(str, command))
        raise RuntimeError(f"{line}\n{result.stdout}{result.stderr}")
    return result.stdout


def halves(source: Path) -> tuple[str, str]:
    """Returns the kernels of a .cu file, and its host code."""
    device, _, host = source.read_text().partition(_HOST_START)
    return device, host.removesuffix("#endif\n")


def find_nvrtc() -> str:
    """Returns the name of the NVRTC that goes with the nvcc on the path."""
    [major] = re.findall(r"release (\d+)", call("nvcc", "--version"))
    name = f"libnvrtc.so.{major}"
    try:
        c.CDLL(name)
    except OSError:
        root = Path(shutil.which("nvcc") or "").resolve().parents[1]
        return str(next(root.glob(f"lib*/{name}"), name))
    return name


def _specific(architecture: str, source: str) -> str:
    """Returns sm_90a for kernels that need it."""
    return architecture + ("a" if "wgmma.mma_async" in source else "")


def compile_kernels(
    nvrtc: str, source: str, architecture: str, flags: Sequence[str] = ()
) -> dict[str, bytes]:
    """Returns the CUBIN, the PTX and the ProgramLog."""
    library, program = c.CDLL(nvrtc), c.c_void_p()
    arguments = source.encode(), b"kernels.cu", 0, None, None
    if library.nvrtcCreateProgram(c.byref(program), *arguments):
        raise RuntimeError("nvrtcCreateProgram has failed")
    architecture = _specific(architecture, source)
    words = [f"--gpu-architecture={architecture}", "--std=c++17", *flags]
    options = (c.c_char_p * len(words))(*(word.encode() for word in words))
    failed = library.nvrtcCompileProgram(program, len(words), options)
    results = {}
    for part in ["ProgramLog"] if failed else ["ProgramLog", "CUBIN", "PTX"]:
        size = c.c_size_t()
        failed |= getattr(library, f"nvrtcGet{part}Size")(
            program, c.byref(size)
        )
        buffer = c.create_string_buffer(size.value)
        failed |= getattr(library, f"nvrtcGet{part}")(program, buffer)
        results[part] = buffer.raw
    library.nvrtcDestroyProgram(c.byref(program))
    if failed:
        raise RuntimeError(f"NVRTC: {results['ProgramLog'].decode()}")
    return results


def build_with_nvcc(
    output: Path, architecture: str, *others: str | Path
) -> None:
    """Builds NAME.cu and `others` into the program NAME, or into NAME.so."""
    shared = ["-shared", "-Xcompiler", "-fPIC"] if output.suffix else []
    source = output.with_suffix(".cu")
    real = _specific(architecture, source.read_text())
    virtual = real.replace("sm_", "compute_")
    flags = [f"-arch={virtual}", f"-code={real}", "-O1", *shared]
    call("nvcc", *flags, source, *others, "-ldl", "-o", output)


def build_with_nvrtc(output: Path, architecture: str, nvrtc: str) -> None:
    """Builds NAME.cu into NAME.so, which loads its kernels by the driver."""
    device, host = halves(output.with_suffix(".cu"))
    images = compile_kernels(nvrtc, device, architecture)
    for name, part in [("pl_cubin", "CUBIN"), ("pl_ptx", "PTX")]:
        text = "".join(f"\\{byte:o}" for byte in images[part])
        array = f"static const char {name}[] __attribute__((aligned(16)))"
        host = f'{array} = "{text}";\n{host}'
    source = output.with_suffix(".c")
    source.write_text(host)
    flags = ["-shared", "-Xcompiler", "-fPIC", "-cudart", "none"]
    call("nvcc", *flags, source, "-ldl", "-o", output)
