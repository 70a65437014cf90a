"""Libraries for AVX-512, on a machine that may not have it."""

from pathlib import Path

import pytest

from tests.cpus import cases, testing
from tests.cpus.testing import CC, LIBRARY, polyloom

HOST_HAS_IT = {f"avx512{x}" for x in ("f", "bw", "cd", "dq", "vl")} <= set(
    Path("/proc/cpuinfo").read_text().split()
)


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POLYLOOM_CACHE", str(tmp_path / "cache"))


@pytest.mark.parametrize("name", cases.CASES)
def test_results(name):
    case = cases.make(name)
    wide = [case.path, "--cpu", "x86-64-v4"]

    # The schedule, in this machine's instructions.
    polyloom("compile", *wide, "--emit", "sdfg", "-o", "wide.sdfg.json")
    polyloom("compile", "wide.sdfg.json", "-O0", "-o", LIBRARY)
    caller = [testing.build_caller(CC)]
    called = testing.call(caller, case.inputs, 3)
    testing.assert_results(called, case.expected)

    polyloom("compile", *wide, "-o", LIBRARY)
    called = testing.call(caller, case.inputs, 3)
    if HOST_HAS_IT:
        testing.assert_results(called, case.expected)
    else:
        assert called.stderr.endswith(b"which this CPU lacks\n")

    loops = testing.innermost_loops()
    assert any(x.count("%zmm") for x in loops)
    if name in ("products", "convolutions"):
        tiles = [x for x in loops if x.count(r"vfmadd.*%zmm") > 16]
        assert tiles
        assert [x for x in tiles if x.count(r"\(%rsp\).*mm|mm.*\(%rsp\)")] == []
