"""A program cannot tell that a C region or a library has threads."""

import contextlib
import os
import subprocess

import pytest

from compiler.cc.testing import COMPILERS, POLYLOOM, cc, run
from tools import runfiles

DATA = runfiles.path("compiler/cc/testdata/work.h").parent
GCC = COMPILERS["gcc"]
PLUGIN = ["-O2", "-shared", "-fPIC", f"-I{DATA}", "-o", "work.so"]
OUT_OF_MEMORY = 4


def build_region():
    env = os.environ | {"POLYLOOM_CC": GCC}
    cc("--fp", "relaxed", *PLUGIN, DATA / "work.c", env=env)


def build_source_with_openmp():
    emit = ["--fp", "relaxed", "--emit", "source", "-o", "fast.c"]
    run(POLYLOOM, "compile", DATA / "work.c", *emit)
    run(GCC, *PLUGIN, "fast.c", "-Wl,--no-as-needed", "-fopenmp")


def build_library():
    emit = ["-O0", "--emit", "sdfg", "-o", "work.sdfg.json"]
    run(POLYLOOM, "compile", DATA / "work.c", *emit)
    run(POLYLOOM, "compile", "work.sdfg.json", "-o", "model.so")
    run(GCC, *PLUGIN, "-I.", DATA / "model_work.c", "./model.so")


@pytest.fixture(
    scope="module",
    params=[build_region, build_source_with_openmp, build_library],
)
def host(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    with contextlib.chdir(folder):
        request.param()
        flags = ["-O1", "-frounding-math", "-rdynamic", "-lm"]
        run(GCC, DATA / "host.c", *flags, "-o", "host")

    def call(scenario):
        return subprocess.run(
            ["./host", scenario],
            cwd=folder,
            env={"OMP_NUM_THREADS": "4"},
            capture_output=True,
            text=True,
        )

    call.is_library = request.param is build_library
    return call


@pytest.mark.parametrize(
    "scenario",
    [
        "Fork",
        "Unload",
        "Signal",
        "Jump",
        "Modes",
        "SmallStacks",
        "FewThreads",
        "Idle",
    ],
)
def test_is_as_if_serial(host, scenario):
    result = host(scenario)
    assert (result.returncode, result.stderr) == (0, "")


def test_without_memory_a_region_still_runs_and_a_library_says_so(host):
    expected = OUT_OF_MEMORY if host.is_library else 0
    assert host("NoMemory").returncode == expected
