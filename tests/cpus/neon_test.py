"""Libraries for AArch64, run by QEMU."""

from pathlib import Path

import pytest

from tests.cpus import cases, testing
from tests.cpus.testing import LIBRARY, polyloom
from tools import runfiles

PREFIX = Path(
    runfiles.path("../polyloom_aarch64_environment/prefix.txt").read_text()
)
TRIPLE = "aarch64-conda-linux-gnu"
GCC = PREFIX / f"bin/{TRIPLE}-gcc"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POLYLOOM_CACHE", str(tmp_path / "cache"))


def emulated(cpu):
    """Returns the command that calls the library on an emulated `cpu`."""
    return [
        PREFIX / "bin/qemu-execve-aarch64",
        *("-cpu", cpu, "-L", PREFIX / TRIPLE / "sysroot"),
        testing.build_caller(GCC),
    ]


def spills(loop):
    """x29 points into the stack, unless the loop computes an address in it."""
    frame = "sp" if loop.count(r"^add\s+x29,") else "sp|x29"
    return loop.count(rf"\bq\d+, \[({frame})")


def compiled(name, cpu):
    case = cases.make(name)
    polyloom("compile", case.path, "--cpu", cpu, "-o", LIBRARY)
    return case


@pytest.mark.parametrize("name", cases.CASES)
def test_results_on_one_and_on_several_threads(name):
    case = compiled(name, "neoverse-n1")
    caller = emulated("neoverse-n1")
    for threads in (1, 3):
        called = testing.call(caller, case.inputs, threads)
        testing.assert_results(called, case.expected)

    if name == "products":
        fma = r"fmla\s+v\d+\.4s"
        tiles = [x for x in testing.innermost_loops() if x.count(fma) > 16]
        assert tiles
        assert [x for x in tiles if spills(x)] == []


def test_dot_products():
    case = compiled("narrow_products", "neoverse-v1")
    called = testing.call(emulated("max"), case.inputs, 2)
    testing.assert_results(called, case.expected)
    for instruction in ("sdot", "bfdot"):
        assert any(x.count(instruction) >= 8 for x in testing.innermost_loops())


def test_the_oldest_cpu_takes_only_a_library_for_any():
    case = compiled("math", "neoverse-v2")
    called = testing.call(emulated("cortex-a53"), case.inputs, 1)
    assert called.stderr == b"the library needs lse, which this CPU lacks\n"

    case = compiled("math", "aarch64")
    called = testing.call(emulated("cortex-a53"), case.inputs, 2)
    testing.assert_results(called, case.expected)


def test_nothing_runs_on_this_machine():
    case = compiled("math", "cortex-a72")
    for command in ("run", "bench"):
        assert (
            "model.so: the library is for AArch64, and cannot run on this "
            "x86-64 machine"
        ) in polyloom(command, LIBRARY, status=1)
    for command in ("run", "check", "bench"):
        assert "cortex-a72 is an AArch64 CPU, but running" in polyloom(
            command, case.path, "--cpu", "cortex-a72", status=1
        )


def test_c_files_and_gpus_need_the_hosts_kind_of_cpu():
    source = runfiles.path("tests/cpus/nests.c")
    flags = [source, "--cpu", "aarch64", "-o", "out"]
    for command, status, purpose in (
        (["compile", "--emit", "source"], 1, "rewriting a C file"),
        (["cc", "-c"], 2, "rewriting a C file"),
        (["compile", "--target", "cuda"], 1, "--target cuda"),
    ):
        errors = polyloom(*command, *flags, status=status)
        assert f"{purpose} needs x86-64" in errors
        assert not Path("out").exists()
