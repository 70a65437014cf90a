"""What users have stored still opens. Never write these samples again.

The model is relu(x @ W + b) for x of n rows, where W is [[1, 2], [3, -4]] and
b is [1, 1].
"""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import polyloom
from tools import runfiles

FOLDER = runfiles.path("tests/formats/sample.so").parent
X = np.array([[1, 0], [0, 1], [2, 1]], "float32")
Y = [[2, 3], [4, 0], [6, 1]]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POLYLOOM_CACHE", str(tmp_path / "cache"))


def from_the_future(name, *keys):
    inner = document = json.loads((FOLDER / name).read_text())
    for key in keys[:-1]:
        inner = inner[key]
    inner[keys[-1]] = 999
    Path(name).write_text(json.dumps(document))
    return name


def test_a_graph():
    assert polyloom.compile(FOLDER / "sample.sdfg.json")(X).tolist() == Y
    with pytest.raises(polyloom.Error, match=r"sample\.sdfg\.json.*999"):
        polyloom.compile(from_the_future("sample.sdfg.json", "version"))


def test_a_library_and_its_weights():
    assert polyloom.load(FOLDER / "sample.so")(X)["y"].tolist() == Y
    Path("new.c").write_text("""
        static const int version = 999;
        const void* polyloom_describe(void) { return &version; }""")
    command = [os.environ["CC"], "-shared", "-fPIC", "new.c", "-o", "new.so"]
    subprocess.check_call(command)
    with pytest.raises(polyloom.Error, match=r"new\.so.*999"):
        polyloom.load("new.so")


def test_a_library_that_python_saved():
    results = polyloom.load(FOLDER / "saved.so")({"x": X}, mode="plain")
    assert (results["y"].tolist(), results["mode"]) == (Y, "plain")
    library = (FOLDER / "saved.so").read_bytes()
    newer = library.replace(b'{"version": 1,', b'{"version":99,')
    Path("saved.so").write_bytes(newer)
    shutil.copy(FOLDER / "saved.weights.safetensors", ".")
    with pytest.raises(polyloom.Error, match=r"saved\.so.*version 99"):
        polyloom.load("saved.so")


def test_recipes():
    def source(recipes):
        graph = FOLDER / "sample.sdfg.json"
        program = polyloom.compile(graph, cpu="x86-64", recipes=recipes)
        assert program(X).tolist() == Y
        return program.source

    assert source(FOLDER / "recipes.json") != source("none")
    with pytest.raises(polyloom.Error, match=r"recipes\.json.*999"):
        source(from_the_future("recipes.json", "version"))


def test_benchmark_history():
    def dashboard():
        command = [runfiles.path("benchmarks/dashboard"), ".", "-o", "site"]
        return subprocess.run(command, capture_output=True, text=True).stderr

    Path("history.json").write_bytes((FOLDER / "history.json").read_bytes())
    assert "history.json" not in dashboard()
    assert "operators/softmax" in Path("site/index.html").read_text()
    from_the_future("history.json", "context", "polyloom_format")
    assert re.search(r"history\.json.*999", dashboard())
