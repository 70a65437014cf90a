"""Installs the wheel for Python 3.12, without PyTorch, and uses it there."""

import os
import subprocess
import zipfile
from pathlib import Path

import pytest

from tools import runfiles

(WHEEL,) = runfiles.path("python").glob("*.whl")
BUILD_PREFIX = Path(os.environ["CC"]).parents[1]
ENVIRONMENT = {"PATH": "/usr/bin:/bin"}  # No home, so no cache.

USER = """
import importlib.metadata, importlib.util
import numpy as np
import polyloom

assert importlib.util.find_spec("torch") is None
assert polyloom._core.__file__.endswith(".abi3.so")
backends = importlib.metadata.entry_points(group="torch_dynamo_backends")
assert backends["polyloom"]

builder = polyloom.sdfg.Builder()
x = builder.input("x", "float32", [polyloom.sdfg.symbol("n"), 3])
builder.output("y", x @ builder.constant("w", np.eye(3, dtype="float32")) * 2)
graph = builder.finish()
open("twice.sdfg.json", "w").write(graph.to_json())
polyloom.compile(graph).save("twice.so")
program = polyloom.load("twice.so")
ones = np.ones((2, 3), "float32")
np.save("ones.npy", ones)
assert (program(ones) == 2).all()
try:
    program(ones.T)
except polyloom.Error as error:
    print(error)
print(open("/proc/self/maps").read())
"""

C_PROGRAM = """
#include <stddef.h>
#include <stdio.h>
static double a[200][200];
int main(void) {
  for (int i = 0; i < 200; i++)
    for (int j = 0; j < 200; j++) a[i][j] = i * j;
  printf("%g\\n", a[199][199]);
}
"""


def run(*command, cwd, **variables):
    result = subprocess.run(
        command,
        cwd=cwd,
        env=ENVIRONMENT | variables,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a home")
    prefix = runfiles.path("../python_3_12/prefix.txt").read_text()
    venv = ["-m", "venv", "--system-site-packages", "--without-pip", folder]
    run(f"{prefix}/bin/python", *venv, cwd=folder)
    pip = ["-m", "pip", "install", "--no-index", WHEEL]
    run(folder / "bin/python", *pip, cwd=folder)
    return folder


def test_size():
    assert WHEEL.stat().st_size < 100e6


def test_has_the_licences_of_what_it_bundles():
    info = zipfile.Path(WHEEL, "polyloom-0.1.0.dist-info/")
    metadata = (info / "METADATA").read_text("utf-8")
    for name, words in {
        "isl/LICENSE": "Permission is hereby granted",
        "libabseil/LICENSE": "Apache License",
        "libgomp/COPYING3": "GNU GENERAL PUBLIC LICENSE",
        "libstdcxx/RUNTIME.LIBRARY.EXCEPTION": "GCC RUNTIME LIBRARY EXCEPTION",
        "llvmdev/llvm/LICENSE.TXT": "LLVM Exceptions",
        "nanobind/LICENSE": "Redistribution and use",
        "openssl/LICENSE.txt": "Apache License",
    }.items():
        assert words in (info / "licenses/bundled" / name).read_text("utf-8")
        assert f"License-File: bundled/{name}\n" in metadata


def test_module_and_command_need_nothing_of_the_build(home):
    output = run(home / "bin/python", "-c", USER, cwd=home)
    assert "input 'x' must be float32[" in output
    assert "libpolyloom_llvm.so" in output
    # Bazel's sandbox, and with it `home`, lies inside the build environment.
    assert str(BUILD_PREFIX) not in output.replace(str(home), "")
    command = ["run", "twice.sdfg.json", "--input", "ones.npy"]
    assert "{2.0, 2.0" in run(home / "bin/polyloom", *command, cwd=home)


def test_c_frontend(home):
    (home / "table.c").write_text(C_PROGRAM)
    emit = ["compile", "table.c", "--emit", "text", "-o", "/dev/stdout"]
    assert "map" in run(home / "bin/polyloom", *emit, cwd=home)
    cc = ["cc", "-O2", "table.c", "-o", "table"]
    run(home / "bin/polyloom", *cc, cwd=home, POLYLOOM_CC=os.environ["CC"])
    assert run("./table", cwd=home) == "39601\n"
