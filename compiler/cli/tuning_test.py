"""`polyloom bench --profile` and `polyloom tune`, as a user runs them.

Nothing here depends on which candidate is the faster.
"""

import json
import os
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

from tools import runfiles

POLYLOOM = runfiles.path("compiler/compiler")
CPU = ["--cpu", "x86-64", "--threads", "1"]
NESTS = """\
void add(double a[600][500], double b[500][600]) {
  for (int i = 0; i < 600; i++)
    for (int j = 0; j < 500; j++) a[i][j] += b[j][i];
}
void scale(float x[4000]) {
  for (int i = 0; i < 4000; i++) x[i] = x[i] * x[i] + 1;
}
"""


def polyloom(*arguments, status=0, **variables):
    result = subprocess.run(
        [POLYLOOM, *arguments],
        capture_output=True,
        text=True,
        env={**os.environ, **variables},
    )
    assert result.returncode == status, result.stderr
    return result


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("POLYLOOM_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("POLYLOOM_RECIPES", raising=False)
    Path("nests.c").write_text(NESTS)


def test_profile_and_cut_of_a_model():
    torch.manual_seed(0)
    layers = torch.nn.Sequential(
        torch.nn.Conv2d(8, 16, 1, bias=False),
        torch.nn.Conv2d(16, 24, 1, bias=False),
    ).requires_grad_(False)
    x = torch.randn(1, 8, 48, 48)
    np.save("x.npy", x)
    torch.export.save(torch.export.export(layers, (x,)), "net.pt2")
    bench = ["bench", "net.pt2", "--input", "x.npy", "--profile", *CPU]
    bench += ["--seconds", "0"]

    report = json.loads(polyloom(*bench, "--json", "--trace", "t.json").stdout)
    second = max(report["kernels"], key=lambda kernel: kernel["flops"])
    assert second["weight_bytes"] == 16 * 24 * 4
    assert second["flops"] == 2 * 48 * 48 * 16 * 24
    assert "1" in [source["label"] for source in second["sources"]]
    events = json.loads(Path("t.json").read_text())["traceEvents"]
    assert second["name"] in [event["name"] for event in events]

    result = polyloom(*bench, "--cut", str(second["kernel"]), "--cut-to", "a b")
    assert "Furthest from their limits" in result.stdout
    for stem, flags in ("source", []), ("kernel", ["-O0"]):
        [line] = [x for x in result.stderr.splitlines() if f"/{stem}." in x]
        words = shlex.split(line)
        files = words[words.index(f"a b/{stem}.sdfg.json") :]
        polyloom("run", *files, *flags, "--output", "y.npz")
        with np.load("y.npz") as results:
            [y] = results.values()
        # The kernel's result has the layout that it has in the model.
        np.testing.assert_allclose(
            np.sort(y, None), np.sort(layers(x), None), atol=1e-5
        )


def test_profile_numbers_the_kernels_of_all_regions():
    bench = ["bench", "nests.c", "--profile", "--seconds", "0", *CPU]
    result = polyloom(*bench, "--json", "--cut", "2", status=1)
    assert "nests.c: has no kernel 2" in result.stderr
    kernels = [json.loads(x)["kernels"] for x in result.stdout.splitlines()]
    assert [(k["kernel"], k["name"], k["flops"]) for [k] in kernels] == [
        (0, "nests.c:3", 600 * 500),
        (1, "nests.c:6", 2 * 4000),
    ]


def test_recipes_are_stored_and_replayed():
    result = polyloom("tune", "nests.c", "--seconds", "600", *CPU)
    assert "left for another run" not in result.stdout
    assert "rejected" not in result.stderr
    path = Path("data/polyloom/recipes.json")
    stored = json.loads(path.read_text())
    assert "1 in order" in [x for r in stored["recipes"] for x in r["tried"]]
    for recipe in stored["recipes"]:
        recipe["choice"] = "1 in order"  # Any other kind falls back.
    path.write_text(json.dumps(stored))

    def source(*flags, **variables):
        command = ["compile", "nests.c", "--emit", "source", "-o", "out.c"]
        polyloom(*command, "--all-loops", *(flags or CPU), **variables)
        return Path("out.c").read_text()

    plain, tuned = source(POLYLOOM_RECIPES="none"), source()
    assert tuned != plain
    assert source(*CPU, "--recipes", "none") == plain
    assert source(*CPU, "--recipes", str(path), XDG_DATA_HOME="/none") == tuned
    other = ["--cpu", "x86-64-v2"]
    assert source(*other) == source(*other, "--recipes", "none")

    def assembly(*flags):
        polyloom("cc", "-O2", "-S", "nests.c", "--all-loops", *CPU, *flags)
        return Path("nests.s").read_text()

    assert assembly() != assembly("--recipes", "none")

    # The cache tells the two apart.
    Path("add.c").write_text(NESTS[: NESTS.index("void scale")])
    polyloom("compile", "add.c", "-O0", "--emit", "sdfg", "-o", "a.sdfg.json")
    libraries = []
    for flags in [], ["--recipes", "none"], []:
        polyloom("compile", "a.sdfg.json", "-o", "a.so", *CPU, *flags)
        libraries.append(Path("a.so").read_bytes())
    assert libraries[0] == libraries[2] != libraries[1]


def test_damaged_recipes_are_named_and_kept():
    Path("bad.json").write_text('{"format": "polyloom-rec')
    compile_ = ["compile", "nests.c", "--emit", "text", "-o", "out.txt"]
    for result in (
        polyloom("tune", "nests.c", status=1, POLYLOOM_RECIPES="bad.json"),
        polyloom(*compile_, "--recipes", "bad.json", status=1),
        polyloom(*compile_, POLYLOOM_RECIPES="bad.json"),
    ):
        assert result.stderr.count("bad.json: damaged") == 1
    assert Path("bad.json").read_text() == '{"format": "polyloom-rec'


@pytest.mark.parametrize(
    "command",
    [
        "bench net.so --profile",
        "bench nests.c --trace t.json",
        "bench nests.c --profile --target cuda",
        "bench nests.c --profile --with other.c",
        "bench nests.c --profile --cut -1",
        "bench net.so --recipes none",
        "tune nests.c -O0",
        "tune net.so",
        "tune nests.c --recipes none",
    ],
)
def test_wrong_usage(command):
    polyloom(*command.split(), status=2)
