"""The CPUs that random programs are compiled for."""

from pathlib import Path

# One of each set of instructions, with the flag that shows that it runs here.
_FLAGS = {
    "native": "fpu",
    "x86-64-v3": "avx2",
    "x86-64-v4": "avx512vl",
    "x86-64": "sse2",
    "alderlake": "avx_vnni",
}


def in_turn(number: int) -> str:
    """This machine's takes the place of one whose code it cannot run."""
    cpu = list(_FLAGS)[number % len(_FLAGS)]
    runs = _FLAGS[cpu] in Path("/proc/cpuinfo").read_text().split()
    return cpu if runs else "native"
