"""Products of halves on the tensor cores' instruction."""

import pytest
import torch
from torch.nn import functional as F

from benchmarks.gpu.toolkit import halves
from frontends.torch import testing as frontend
from tests.cuda import testing, toolkit

TYPES = [torch.float16, torch.bfloat16]


def whole_numbers(dtype, *shapes):
    """Their sums are exact in any order."""
    torch.manual_seed(0)
    return [torch.randint(-3, 4, shape).to(dtype) for shape in shapes]


def assert_exact_on_tensor_cores(folder, function, inputs):
    testing.assert_matches_interpreter(folder, function, inputs, tolerance=0)
    [source] = [path.read_text() for path in folder.glob("*.cu")]
    assert "  pl_mma_" in source
    for gpu in toolkit.ARCHITECTURES:
        for kernel in toolkit.assemble(source, gpu):
            assert kernel.spilled_bytes == kernel.stack_bytes == 0, kernel
    return source


@pytest.mark.parametrize("dtype", TYPES)
def test_operands_lie_either_way_round(dtype, tmp_path):
    def products(a, at, b, bt):
        return a @ b, a @ bt.T, at.T @ b, at.T @ bt.T

    inputs = whole_numbers(dtype, (40, 72), (72, 40), (72, 56), (56, 72))
    source = assert_exact_on_tensor_cores(tmp_path, products, inputs)
    assert "pl_load_squares<true>" in source
    assert "pl_load_squares<false>" in source


def test_odd_sizes_batches_and_an_epilogue(tmp_path):
    def layer(x, w, bias, other):
        return F.linear(x, w, bias).relu() + 1, x @ other

    shapes = (3, 13, 37), (45, 37), (45,), (3, 37, 9)
    inputs = whole_numbers(torch.bfloat16, *shapes)
    assert_exact_on_tensor_cores(tmp_path, layer, inputs)


def test_a_long_sum_in_parts(tmp_path):
    inputs = whole_numbers(torch.float16, (16, 4100), (4100, 24))
    assert "_part" in assert_exact_on_tensor_cores(tmp_path, torch.mm, inputs)


def test_convolutions(tmp_path):
    def layers(x, first, second):
        y = F.conv2d(x, first, stride=2, padding=1).clamp(-2, 2)
        return F.conv2d(y, second, padding=1, groups=2)

    shapes = (2, 3, 13, 11), (32, 3, 3, 3), (48, 16, 3, 3)
    inputs = whole_numbers(torch.float16, *shapes)
    assert_exact_on_tensor_cores(tmp_path, layers, inputs)


def test_a_nan_stays_in_its_row(tmp_path):
    a, b = whole_numbers(torch.bfloat16, (20, 21), (21, 19))
    a[3, 20], b[0, 18] = torch.nan, torch.inf
    assert_exact_on_tensor_cores(tmp_path, torch.mm, [a, b])


@pytest.mark.parametrize("gpu", toolkit.ARCHITECTURES)
def test_the_machine_code_has_the_intended_instructions(gpu, tmp_path):
    inputs = whole_numbers(torch.bfloat16, (2048, 1024), (2048, 1024))
    path = frontend.export(F.linear, inputs, tmp_path / "model.pt2")
    source = tmp_path / "model.cu"
    target = "--target", "cuda", "--gpu", gpu, "--vendor-libraries", "off"
    frontend.polyloom(
        "compile", path, *target, "--emit", "source", "-o", source
    )
    listing = toolkit.machine_code(halves(source)[0], gpu, tmp_path)
    for wanted in (
        "HMMA.16816.F32.BF16",
        "LDSM.16.M88.4",
        "LDG.E.128",
        "STS.128",
    ):
        assert wanted in listing
    for unwanted in ("FFMA", "LDL", "STL", "LDG.E.U16"):
        assert unwanted not in listing


@pytest.mark.parametrize("flags", [["--fp", "strict"], ["--gpu", "sm_75"]])
def test_where_the_instruction_is_not_used(flags, tmp_path):
    inputs = whole_numbers(torch.float16, (64, 64), (64, 64))
    path = frontend.export(torch.mm, inputs, tmp_path / "model.pt2")
    source = tmp_path / "model.cu"
    target = "--target", "cuda", "--emit", "source"
    frontend.polyloom("compile", path, *target, *flags, "-o", source)
    assert "pl_mma" not in source.read_text()
