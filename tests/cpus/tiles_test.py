"""AMX: its machine code runs on this CPU's own tiles, or else is emulated."""

import itertools
import subprocess
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn import functional

from tests.cpus import testing
from tests.cpus.testing import CC, LIBRARY, polyloom
from tools import runfiles

HAS_TILES = "amx_tile" in Path("/proc/cpuinfo").read_text().split()
AMX = "-mamx-tile", "-mamx-bf16", "-mamx-int8"


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POLYLOOM_CACHE", str(tmp_path / "cache"))
    torch.manual_seed(0)


def codes(*shape, most=127):
    return torch.randint(-most - 1, most + 1, shape, dtype=torch.int8)


def halves(*shape):
    """Whole numbers, so that all sums are exact."""
    return codes(*shape, most=7).bfloat16()


class Layers(nn.Module):
    def __init__(self, terms, columns):
        super().__init__()
        self.matrix = nn.Buffer(codes(terms, columns))
        self.halves = nn.Buffer(halves(columns, terms))
        self.filters = nn.Buffer(halves(columns, 64, 3, 3))

    def forward(self, a, b, x, y, image):
        image = image.permute(0, 3, 1, 2)
        return [
            a.int() @ self.matrix.int(),
            a.int() @ b.int().T,
            functional.linear(x, self.halves).relu(),
            x @ y,
            x.T @ x,
            functional.conv2d(image, self.filters, padding=1).contiguous(),
        ]


def export(rows, terms, columns, varies):
    inputs = (
        codes(rows, terms),
        codes(columns, terms).view(torch.uint8),
        halves(rows, terms),
        halves(terms, columns),
        halves(1, 7, 5, 64),
    )
    model, size = Layers(terms, columns), torch.export.Dim("rows")
    shapes = [{0: size}, None, {0: size}, None, None] if varies else None
    exported = torch.export.export(model, inputs, dynamic_shapes=shapes)
    torch.export.save(exported, "model.pt2")
    return inputs, model(*inputs)


def build():
    """The printed source, for this CPU with AMX added."""
    given = "model.pt2", "--cpu", "sapphirerapids"
    polyloom("compile", *given, "--emit", "source", "-o", "model.c")
    shared = "-O1", "-fPIC", "-shared"
    subprocess.run(
        [CC, *shared, "-march=native", *AMX, "model.c", "-lm", "-o", LIBRARY],
        check=True,
    )
    emulator = runfiles.path("tests/cpus/emulate_tiles.c")
    subprocess.run([CC, *shared, emulator, "-o", "tiles.so"], check=True)
    return testing.build_caller(CC)


def emulated(caller, inputs, expected, mode=""):
    """Returns the number of matrix instructions."""
    variables = "LD_PRELOAD=./tiles.so", f"EMULATED_TILES={mode}"
    called = testing.call(["env", *variables, caller], inputs, 2)
    testing.assert_results(called, expected)
    return int(called.stderr)


@pytest.mark.parametrize(
    ("rows", "terms", "columns", "varies"),
    [
        (64, 128, 64, False),
        (49, 203, 88, False),
        (72, 2500, 37, False),
        (85, 150, 100, True),
    ],
)
def test_products(rows, terms, columns, varies):
    inputs, expected = export(rows, terms, columns, varies)
    caller = build()
    if HAS_TILES:
        testing.assert_results(testing.call([caller], inputs, 2), expected)
    else:
        # At least those of the four products with these three sizes.
        least = 2 * rows * columns * terms * (1 / 4 + 1 / 2) / 16**3
        assert emulated(caller, inputs, expected) > least


@pytest.mark.skipif(HAS_TILES, reason="the CPU does not trap the instructions")
def test_tiles_that_cannot_be_trusted_give_way_to_vectors():
    inputs, expected = export(40, 100, 50, False)
    caller = build()
    assert emulated(caller, inputs, expected, "refused") == 0
    # Each of the two threads may try the three instructions.
    assert emulated(caller, inputs, expected, "wrong") in (3, 6)


def test_the_real_build_keeps_its_sums_in_tiles():
    export(64, 512, 64, False)
    polyloom("compile", "model.pt2", "--cpu", "sapphirerapids", "-o", LIBRARY)
    loops = [x for x in testing.innermost_loops() if x.count("tdp")]
    for name in ("tdpbf16ps", "tdpbusd", "tdpbsud"):
        assert any(x.count(name) >= 4 for x in loops), name
    for loop, other in itertools.product(loops, ("tilestored", "ldtilecfg")):
        assert loop.count(other) == 0
