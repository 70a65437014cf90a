"""Each row of the table of dot products, on the CPU that has it."""

from pathlib import Path

import pytest

from tests.cpus import cases, testing
from tests.cpus.testing import LIBRARY, polyloom

FLAGS = set(Path("/proc/cpuinfo").read_text().split())


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POLYLOOM_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize(
    ("cpu", "needs", "instructions"),
    [
        ("cooperlake", "avx512_bf16", ["vdpbf16ps.*zmm", "vpdpbusd.*zmm"]),
        ("alderlake", "avx_vnni", [r"\{vex\}\s+vpdpbusd.*ymm"]),
        ("x86-64-v4", "avx512bw", ["vpmaddwd.*zmm"]),
        ("x86-64-v3", "avx2", ["vpmaddwd.*ymm"]),
        ("x86-64", "sse2", ["pmaddwd.*xmm"]),
    ],
)
def test_rows(cpu, needs, instructions):
    case = cases.make("narrow_products")
    given = [case.path, "--cpu", cpu]

    # The schedule, with each instruction's meaning in its place.
    polyloom("compile", *given, "--emit", "sdfg", "-o", "own.sdfg.json")
    polyloom(
        "compile", "own.sdfg.json", "-O0", "--cpu", "x86-64", "-o", LIBRARY
    )
    caller = [testing.build_caller(testing.CC)]
    testing.assert_results(testing.call(caller, case.inputs, 2), case.expected)

    polyloom("compile", *given, "-o", LIBRARY)
    loops = testing.innermost_loops()
    for instruction in instructions:
        assert any(x.count(instruction) >= 8 for x in loops), instruction
    if needs in FLAGS:
        called = testing.call(caller, case.inputs, 2)
        testing.assert_results(called, case.expected)
