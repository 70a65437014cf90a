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

from tests.cuda.emulator import testing as emulator
from tools import runfiles

POLYLOOM = runfiles.path("compiler/compiler")
GRAPH = runfiles.path("tests/formats/sample.sdfg.json")
RECIPES = runfiles.path("tests/formats/recipes.json")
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


def limit_files(room, is_killed):
    """A write beyond `room` bytes of a file fails, or kills the child."""

    def limit():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        action = signal.SIG_DFL if is_killed else signal.SIG_IGN
        signal.signal(signal.SIGXFSZ, action)

    return limit


@pytest.mark.parametrize("room", [0, 1000, 300_000])
@pytest.mark.parametrize("is_killed", [False, True], ids=["full", "killed"])
@pytest.mark.parametrize("is_cached", [False, True], ids=["new", "cached"])
def test_a_write_that_stops_half_way_loses_nothing(room, is_killed, is_cached):
    save_scaling("old.pt2", 2)
    save_scaling("new.pt2", 3)
    if is_cached:
        assert polyloom("compile", "new.pt2", "-o", "model.so").returncode == 0
    assert polyloom("compile", "old.pt2", "-o", "model.so").returncode == 0
    before = sorted(Path().iterdir())

    limit = limit_files(room, is_killed)
    result = polyloom("compile", "new.pt2", "-o", "model.so", preexec_fn=limit)
    assert result.returncode == (-signal.SIGXFSZ if is_killed else 1)
    if not is_killed:
        assert b"File too large" in result.stderr
        assert sorted(Path().iterdir()) == before
    assert factor_of("model.so") == 2
    assert factor_of("new.pt2") == 3


@pytest.mark.parametrize("is_killed", [False, True], ids=["full", "killed"])
def test_the_cache_outlasts_a_write_that_stops(is_killed):
    def entries():
        return set(Path("cache/programs").glob("*.entry"))

    command = ["compile", GRAPH, "-o", "model.so"]
    assert polyloom(*command).returncode == 0
    (first,) = entries()
    before = first.read_bytes()

    # An entry holds the library and its source, so it is the largest file.
    limit = limit_files(len(before) - 1000, is_killed)
    result = polyloom(*command, "--threads=1", preexec_fn=limit)
    assert result.returncode == (-signal.SIGXFSZ if is_killed else 0)
    assert (b"not cached" in result.stderr) != is_killed
    assert len(list(first.parent.glob(".polyloom-*"))) == is_killed
    assert entries() == {first}
    assert first.read_bytes() == before
    assert polyloom(*command, "--threads=1").returncode == 0
    assert len(entries()) == 2


@pytest.mark.parametrize("is_killed", [False, True], ids=["full", "killed"])
def test_the_recipes_outlast_a_write_that_stops(is_killed):
    Path("recipes.json").write_bytes(RECIPES.read_bytes())
    command = ["tune", GRAPH, "--recipes", "recipes.json", "--seconds=0"]
    result = polyloom(*command, preexec_fn=limit_files(100, is_killed))
    assert result.returncode == (-signal.SIGXFSZ if is_killed else 1)
    assert (b"recipes.json: File too large" in result.stderr) != is_killed
    assert Path("recipes.json").read_bytes() == RECIPES.read_bytes()
    assert polyloom(*command).returncode == 0  # No lock is left held.


def test_a_full_standard_output_is_an_error():
    command = [POLYLOOM, "bench", GRAPH, "--seconds=0", "--json"]
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 1
    assert b"cannot write to standard output" in result.stderr


@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_a_replaced_file_keeps_its_permissions(mode):
    weights = Path("model.weights.safetensors")
    weights.touch()
    weights.chmod(mode)
    assert polyloom("compile", GRAPH, "-o", "model.so").returncode == 0
    assert weights.read_bytes()
    assert weights.stat().st_mode & 0o777 == mode


def test_a_cut_does_not_replace_its_model():
    model = Path("kernel_0/source.sdfg.json")
    model.parent.mkdir()
    model.write_bytes(GRAPH.read_bytes())
    result = polyloom("bench", model, "--profile", "--cut=0", "--seconds=0")
    assert b"would replace the input" in result.stderr
    assert model.read_bytes() == GRAPH.read_bytes()


@pytest.mark.parametrize(
    ("version", "shape", "cause"),
    [
        (2, (10**12, 2), "takes 8000000000000 bytes, but there are 0"),
        (2, (2**62, 2**62), "no tensor can be"),
        (2, (1,) * 65, "more than 64 dimensions"),
        (4, (0, 2), "has version 4"),
    ],
)
def test_what_a_npy_file_declares_is_checked_first(version, shape, cause):
    header = str({"descr": "<f4", "fortran_order": True, "shape": shape})
    start = bytes([version, 0]) + len(header).to_bytes(4, "little")
    Path("x.npy").write_bytes(b"\x93NUMPY" + start + header.encode())
    result = polyloom("run", GRAPH, "--input", "x.npy", text=True)
    assert result.returncode == 1
    assert re.search(f"x.npy: .*{cause}", result.stderr)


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
