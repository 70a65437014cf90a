"""Stored graphs that ask for much, under a cap on memory."""

import json
from pathlib import Path

import pytest

from tools import capped, runfiles

POLYLOOM = runfiles.path("compiler/compiler")
N = ["symbol", 0]


@pytest.fixture
def graph(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POLYLOOM_CACHE", str(tmp_path / "cache"))
    sample = runfiles.path("tests/formats/sample.sdfg.json")
    return json.loads(sample.read_text())


def refusal(graph, *arguments):
    Path("big.sdfg.json").write_text(json.dumps(graph))
    result = capped.run(POLYLOOM, *arguments, "big.sdfg.json")
    assert result.returncode == 1, result.stderr
    assert "big.sdfg.json" in result.stderr
    return result.stderr


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ([1] * 100_000, "100000 axes, and the limit is 128"),
        ([2**40, 2**40], "overflows"),
        ([["*", *(["+", ["%", N, i], 1] for i in range(2, 99))]], "complex"),
        ([["*", *[N] * 100_000]], "complex"),
    ],
)
def test_a_shape(graph, shape, cause):
    graph["containers"][0]["shape"] = shape
    assert cause in refusal(graph, "compile", "-o", "big.so")


def test_nesting(graph):
    outer = graph["body"][-1] | {"dimensions": []}
    for _ in range(200):
        graph["body"] = [outer | {"body": graph["body"]}]
    assert "more than 200 deep" in refusal(graph, "compile", "-o", "big.so")


@pytest.mark.parametrize(
    "command", [["check"], ["bench"], ["bench", "--profile"], ["tune"]]
)
def test_inputs_that_do_not_fit_in_memory(graph, command, monkeypatch):
    monkeypatch.setenv("POLYLOOM_RECIPES", "recipes.json")
    for symbol in graph["symbol_table"]:
        if symbol["max"] > 1:
            symbol["max"] += 2**40 - 4096
    graph["symbol_table"][0]["typical"] = 2**40
    assert "no memory for a float32[1099511627776, 2]" in refusal(
        graph, *command
    )
