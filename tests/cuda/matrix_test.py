"""Products and attention on the tensor cores."""

import subprocess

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


def kernels_of(folder, function, inputs, gpu, *flags, dynamic=None):
    path = folder / "model.pt2"
    frontend.export(function, inputs, path, dynamic_shapes=dynamic)
    source = folder / "model.cu"
    target = "--target", "cuda", "--gpu", gpu, "--vendor-libraries", "off"
    frontend.polyloom(
        "compile", path, *target, *flags, "--emit", "source", "-o", source
    )
    return halves(source)[0]


def machine_code(folder, function, inputs, gpu, *flags, dynamic=None):
    """Checks what ptxas says of the kernels, and returns their listing."""
    source = kernels_of(folder, function, inputs, gpu, *flags, dynamic=dynamic)
    for kernel in toolkit.assemble(source, gpu):
        assert kernel.spilled_bytes == kernel.stack_bytes == 0, kernel
    return toolkit.machine_code(source, gpu, folder)


def zeros(*shape, dtype=torch.bfloat16):
    return torch.zeros(shape, dtype=dtype)


@pytest.mark.parametrize(
    ("gpu", "wanted"),
    [
        (
            "sm_80",
            ["HMMA.16816.F32.BF16", "LDSM.16.M88.4", "LDGSTS.E.BYPASS.128"],
        ),
        ("sm_90", ["HGMMA.64x256x16.F32.BF16", "UTMALDG.2D"]),
    ],
)
def test_the_machine_code_of_a_layer(gpu, wanted, tmp_path):
    def layer(x, w, bias, residual):
        return F.linear(x, w, bias).relu() + residual

    inputs = (
        zeros(4096, 4096),
        zeros(4096, 4096),
        zeros(4096),
        zeros(4096, 4096),
    )
    listing = machine_code(tmp_path, layer, inputs, gpu)
    for instruction in wanted:
        assert instruction in listing
    # F2F is slow, and the loop of BRA.U.ANY is around a copy of several lanes.
    for instruction in (
        "FFMA",
        "STS",
        "LDG.E.U16",
        "F2F.",
        "BRA.U.ANY",
        "STG.E ",
    ):
        assert f" {instruction}" not in listing


@pytest.mark.parametrize("gpu", toolkit.ARCHITECTURES)
@pytest.mark.parametrize("dynamic", [None, ({0: torch.export.Dim.AUTO},)])
def test_the_machine_code_of_constant_weights(gpu, dynamic, tmp_path):
    sizes = (1024, 1024), (1024, 3072), (3072, 768)
    model = torch.nn.Sequential(*(torch.nn.Linear(*x) for x in sizes))
    inputs = [zeros(3072, 1024)]
    listing = machine_code(
        tmp_path, model.bfloat16(), inputs, gpu, dynamic=dynamic
    )
    assert "MMA" in listing


def test_nvcc_compiles_a_check(tmp_path):
    table, tokens = torch.nn.Embedding(100, 64), torch.tensor([3, 5])
    assert "pl_trap(" in kernels_of(tmp_path, table, [tokens], "sm_80")
    command = "nvcc", "-Werror", "all-warnings", "-c", "model.cu"
    environment = toolkit.nvcc_environment()
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)


def test_the_machine_code_of_tf32(tmp_path):
    inputs = [zeros(2048, 2048, dtype=torch.float32) for _ in range(2)]
    listing = machine_code(tmp_path, F.linear, inputs, "sm_80", "--tf32")
    assert "HMMA.1688.F32.TF32" in listing


def test_the_machine_code_of_bytes(tmp_path):
    def product(a, b):
        return a.int() @ b.int().T

    inputs = [zeros(2048, 2048, dtype=torch.int8) for _ in range(2)]
    assert "IMMA.16832.S8.S8" in machine_code(
        tmp_path, product, inputs, "sm_80"
    )


def causal(query, key, value):
    return F.scaled_dot_product_attention(
        query, key, value, is_causal=True, enable_gqa=True
    )


@pytest.mark.parametrize(
    ("gpu", "wanted"), [("sm_80", "HMMA"), ("sm_90", "HGMMA")]
)
@pytest.mark.parametrize("features", [64, 128])
def test_the_machine_code_of_attention(gpu, wanted, features, tmp_path):
    inputs = [zeros(1, 16, 4096, features) for _ in range(3)]
    listing = machine_code(tmp_path, causal, inputs, gpu)
    assert wanted in listing
    assert "LDGSTS.E.BYPASS.128" in listing
    assert "FMNMX.NAN" in listing
    # Of the library's exponential, and a slow way to round.
    assert "FFMA.SAT" not in listing and "F2F." not in listing


def test_a_projection_stores_its_heads_in_wide_runs(tmp_path):
    def heads(x, w):
        y = F.linear(x, w).unflatten(-1, (-1, 64))
        return y.transpose(1, 2).contiguous()

    inputs = zeros(32, 128, 768), zeros(768, 768)
    listing = machine_code(tmp_path, heads, inputs, "sm_90")
    assert "STG.E.128" in listing and "STG.E.U16" not in listing


def test_attention_between_projections(tmp_path):
    def block(x, projection, output):
        heads = F.linear(x, projection).unflatten(-1, (8, 16)).transpose(1, 2)
        y = causal(*heads.split([4, 2, 2], 1))
        return y.transpose(1, 2).flatten(2) @ output

    torch.manual_seed(0)
    shapes = (1, 40, 32), (128, 32), (64, 24)
    inputs = [(torch.randn(shape) / 4).bfloat16() for shape in shapes]
    testing.assert_matches_interpreter(tmp_path, block, inputs)
    [source] = [path.read_text() for path in tmp_path.glob("*.cu")]
    assert source.count("__launch_bounds__") == 3


@pytest.mark.parametrize("flags", [["sm_90", "--fp", "strict"], ["sm_75"]])
def test_where_the_instruction_is_not_used(flags, tmp_path):
    inputs = whole_numbers(torch.float16, (64, 64), (64, 64))
    source = kernels_of(tmp_path, torch.mm, inputs, *flags)
    assert "pl_squares" not in source
