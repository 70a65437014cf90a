"""The command on a full disk, when it is killed, and with hostile names."""

import json
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

from codegen.cuda.emulator import testing as emulator
from tools import runfiles

POLYLOOM = runfiles.path("compiler/compiler")
X = np.arange(64, dtype="float32").reshape(1, 64)


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POLYLOOM_CACHE", str(tmp_path / "cache"))
    np.save("x.npy", X)


def polyloom(*arguments, **options):
    command = [POLYLOOM, *arguments]
    return subprocess.run(command, capture_output=True, **options)


def save_scaling(path, factor):
    """The model has a megabyte of weights, and multiplies by `factor`."""
    layer = torch.nn.Linear(64, 4096, bias=False)
    layer.weight.data = factor * torch.eye(4096, 64)
    torch.export.save(torch.export.export(layer, (torch.ones(1, 64),)), path)


def factor_of(model, *flags, **options):
    files = ["--input", "x.npy", "--output", "y.npz"]
    result = polyloom("run", model, *files, *flags, **options)
    assert result.returncode == 0, result.stderr
    with np.load("y.npz") as arrays:
        (y,) = arrays.values()
    np.testing.assert_array_equal(y[:, :64], y[0, 1] * X)
    return y[0, 1]


@pytest.mark.parametrize("room", [0, 1000, 300_000])
@pytest.mark.parametrize("is_killed", [False, True], ids=["full", "killed"])
@pytest.mark.parametrize("is_cached", [False, True], ids=["new", "cached"])
def test_a_write_that_stops_half_way_loses_nothing(room, is_killed, is_cached):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        action = signal.SIG_DFL if is_killed else signal.SIG_IGN
        signal.signal(signal.SIGXFSZ, action)

    save_scaling("old.pt2", 2)
    save_scaling("new.pt2", 3)
    if is_cached:
        assert polyloom("compile", "new.pt2", "-o", "model.so").returncode == 0
    assert polyloom("compile", "old.pt2", "-o", "model.so").returncode == 0
    before = sorted(Path().iterdir())

    result = polyloom(
        "compile", "new.pt2", "-o", "model.so", preexec_fn=limit_files
    )
    assert result.returncode == (-signal.SIGXFSZ if is_killed else 1)
    if not is_killed:
        assert b"File too large" in result.stderr
        assert sorted(Path().iterdir()) == before
    assert factor_of("model.so") == 2
    assert factor_of("new.pt2") == 3


def test_paths_as_people_have_them():
    folder = Path("mes modèles (copie)")
    folder.mkdir()
    save_scaling("model.pt2", 2)
    model = Path("model.pt2").rename(folder / "Réseau 1.PT2")
    library = folder / "Réseau 1.SO"
    assert polyloom("compile", model, "-o", library).returncode == 0
    assert factor_of(library) == 2


HOSTILE = [
    '*/ "; abort(); /*',
    "line\n#error injected\n",
    "continued \\",
    "trigraph ??/",
    "return",
    "__global__",
    "pl_execute",
    "../../outside",
    "%s%n",
]


@pytest.mark.parametrize("target", ["openmp", "cuda"])
@pytest.mark.parametrize("text", HOSTILE)
def test_names_never_become_code_or_paths(text, target):
    save_scaling("model.pt2", 2)
    polyloom("compile", "model.pt2", "-O0", "--emit", "sdfg", "-o", "graph")
    graph = json.loads(Path("graph").read_text())
    graph["name"] = text
    for number, container in enumerate(graph["containers"]):
        container["name"] = f"{number}{text}" if number else text
    for element in [*graph["containers"], *graph["body"]]:
        element["location"] = {"file": text, "line": 1, "label": text}
    Path("out").mkdir()
    Path("g.sdfg.json").write_text(json.dumps(graph))

    env = emulator.environment()
    flags = ["--target", target, "-o", "out/model.so"]
    result = polyloom("compile", "g.sdfg.json", *flags, env=env)
    assert result.returncode == 0, result.stderr
    assert sorted(x.name for x in Path("out").iterdir()) == [
        "model.h",
        "model.so",
        "model.weights.safetensors",
    ]
    assert factor_of("out/model.so", env=env) == 2
    check_header = [os.environ["CC"], "-fsyntax-only", "-Wall", "-Werror"]
    subprocess.check_call([*check_header, "-trigraphs", "out/model.h"])
    assert not re.search(r"^#error inj", Path("out/model.h").read_text(), re.M)
