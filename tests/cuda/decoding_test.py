"""Narrow weights, products with few rows, and what they prefetch."""

import re
import subprocess

import numpy as np
import pytest
import torch
from torch import nn

from benchmarks.gpu.toolkit import halves
from frontends.torch import testing as frontend
from tests.cuda import testing, toolkit
from tests.cuda.emulator import testing as emulator
from tools import runfiles

POLYLOOM = runfiles.path("compiler/compiler")
OWN = "--vendor-libraries", "off"


def polyloom(*arguments):
    result = subprocess.run(
        [POLYLOOM, *arguments],
        env=emulator.environment(architecture=90),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr


class Product(nn.Module):
    """Its weights lie either way round."""

    def __init__(self, terms, columns, is_linear=True):
        super().__init__()
        torch.manual_seed(0)
        self.linear = nn.Linear(terms, columns)
        self.matrix = None
        if not is_linear:
            self.matrix = nn.Parameter(self.linear.weight.T.contiguous())

    def forward(self, x):
        return (
            self.linear(x) if self.matrix is None else x @ self.matrix
        ).relu()


def source_of(path, *flags):
    source = path.with_suffix(".cu")
    target = "--target", "cuda", "--emit", "source"
    polyloom("compile", path, *target, *flags, "-o", source)
    return source.read_text()


def assert_agrees_with_the_cpu(path, inputs, *flags, on_gpu=OWN):
    """Returns the bytes of the GPU's weights. Both round them alike."""
    folder = path.parent
    for name, target in [
        ("cpu", ["-O0"]),
        ("gpu", ["--target", "cuda", *on_gpu]),
    ]:
        polyloom("compile", path, *target, *flags, "-o", folder / f"{name}.so")
    for x in inputs:
        np.save(folder / "x.npy", x)
        results = []
        for name in ("cpu", "gpu"):
            files = "--input", folder / "x.npy", "--output", folder / "y.npz"
            polyloom("run", folder / f"{name}.so", *files)
            results += np.load(folder / "y.npz").values()
        np.testing.assert_allclose(*results, rtol=1e-5, atol=1e-5)
    return (folder / "gpu.weights.safetensors").stat().st_size


@pytest.mark.parametrize("is_linear", [True, False])
@pytest.mark.parametrize("rows", [1, 7, 24])
@pytest.mark.parametrize(
    ("weights", "bits"), [("bfloat16", 16), ("int8", 8), ("int4", 4.75)]
)
def test_weights_stay_narrow(weights, bits, rows, is_linear, tmp_path):
    terms, columns = 1184, 101
    x = torch.randn(rows, terms)
    model = Product(terms, columns, is_linear)
    path = frontend.export(model, [x], tmp_path / "model.pt2")
    size = assert_agrees_with_the_cpu(path, [x], "--weights", weights)
    assert size < terms * columns * bits / 8 + 4096


def test_rows_that_are_typically_few_may_be_many(tmp_path):
    inputs = [torch.randn(rows, 512) for rows in (3, 2, 10)]
    dynamic = ({0: torch.export.Dim.AUTO},)
    path = tmp_path / "model.pt2"
    frontend.export(Product(512, 32), inputs[:1], path, False, dynamic)
    assert_agrees_with_the_cpu(path, inputs, "--weights", "int4")
    assert "_held" in source_of(path, "--weights", "int4")


def test_a_library_gets_weights_that_each_call_widens(tmp_path):
    x = torch.randn(256, 1024)
    path = frontend.export(Product(1024, 1024), [x], tmp_path / "model.pt2")
    size = assert_agrees_with_the_cpu(path, [x], "--weights", "int4", on_gpu=())
    assert size < 1024 * 1024 * 5 / 8
    assert "pl_act(pl_this, pl_multiply" in source_of(path, "--weights", "int4")


@pytest.mark.parametrize("rows", [2, 24])
def test_codes_are_multiplied_as_integers(rows, tmp_path):
    x = torch.randn(rows, 512)
    path = frontend.export(Product(512, 48), [x], tmp_path / "model.pt2")
    size = assert_agrees_with_the_cpu(path, [x], "--compute", "int8")
    assert size < 512 * 48 + 4096
    assert "_codes" in source_of(path, "--compute", "int8")


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("rows", [3, 16])
def test_halves_and_codes_that_are_arguments(dtype, rows, tmp_path):
    def gated(x, gate, codes):
        return (x @ gate.T).relu() * (x @ codes.to(dtype).T)

    torch.manual_seed(0)
    x, gate, codes = (torch.randint(-3, 4, (n, 272)) for n in (rows, 18, 18))
    inputs = [x.to(dtype), gate.to(dtype), codes.to(torch.int8)]
    testing.assert_matches_interpreter(tmp_path, gated, inputs, tolerance=0)


def listing_of(path, gpu, *flags):
    source_of(path, "--gpu", gpu, *flags)
    kernels = halves(path.with_suffix(".cu"))[0]
    [kernel] = toolkit.assemble(kernels, gpu)
    assert kernel.spilled_bytes == kernel.stack_bytes == 0
    return toolkit.machine_code(kernels, gpu, path.parent)


@pytest.mark.parametrize("rows", [1, 7])
@pytest.mark.parametrize(
    ("weights", "in_vector"), [(None, 8), ("int8", 16), ("int4", 32)]
)
def test_each_load_takes_16_bytes(weights, in_vector, rows, tmp_path):
    model = Product(8192, 2048).bfloat16()
    x = torch.randn(rows, 8192).bfloat16()
    path = frontend.export(model, [x], tmp_path / "model.pt2")
    flags = ("--weights", weights) if weights else ()
    for gpu in toolkit.ARCHITECTURES:
        listing = listing_of(path, gpu, *flags)
        source = path.with_suffix(".cu").read_text()
        [threads] = re.findall(r"__launch_bounds__\((\d+)", source)
        turns = 8192 // in_vector // int(threads)
        # A vector for each of four columns, and as many terms of each row.
        in_turn = 4 + rows * in_vector // 8
        # Few turns are unrolled.
        assert listing.count("LDG.E.128") in (in_turn, turns * in_turn)
        assert not re.search(r"\bI2F", listing)


def test_weights_are_prefetched_before_the_wait(tmp_path):
    x = torch.randn(1, 2048)
    path = frontend.export(Product(2048, 512), [x], tmp_path / "model.pt2")
    flags = "--weights", "int4"
    assert_agrees_with_the_cpu(path, [x], *flags, on_gpu=("--gpu", "sm_90"))
    listing = listing_of(path, "sm_90", *flags)
    before, after = listing.split("ACQBULK")
    # Of the codes, the zeros, the scales and the bias.
    assert before.count("CCTL.E.PF2") == 4
    assert "LDG" not in before
    assert "CCTL" not in after
    assert "CCTL" not in listing_of(path, "sm_80", *flags)


def test_a_gather_prefetches_no_table(tmp_path):
    tokens = torch.tensor([3, 5])
    path = frontend.export(
        nn.Embedding(99, 64), [tokens], tmp_path / "model.pt2"
    )
    source = source_of(path, "--gpu", "sm_90")
    assert "pl_prefetch((" not in source
