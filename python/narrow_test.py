"""Narrow types: those that a model has, and those that options ask for."""

import importlib
import random

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

import polyloom

importlib.import_module("torch.ao.quantization.fx._decomposed")
PT2E = torch.ops.quantized_decomposed


@pytest.fixture(autouse=True)
def _fresh():
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad():
        yield


def error(actual, expected):
    return float((actual.float() - expected).norm() / expected.norm())


def weight_bytes(program, folder):
    program.save(folder / "model.so")
    return (folder / "model.weights.safetensors").stat().st_size


class Tied(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.table = nn.Embedding(1001, width)

    def forward(self, tokens):
        rows = self.table(tokens)
        return rows, F.linear(rows, self.table.weight)


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(100, 64)
        self.context = nn.Conv1d(64, 128, 3, padding=1)
        self.hidden = nn.Linear(128, 512)
        self.head = nn.Parameter(torch.randn(512, 96) / 20)

    def forward(self, tokens):
        x = self.context(self.table(tokens).mT).mT
        return F.gelu(self.hidden(x)) @ self.head


@pytest.mark.parametrize(
    ("options", "bits", "least_error", "most_error"),
    [
        ({"weights": "bfloat16"}, 16, 1e-4, 5e-3),
        ({"compute": "bfloat16"}, 17, 1e-4, 7e-3),
        ({"weights": "int8"}, 8.5, 1e-3, 2e-2),
        ({"weights": "int8", "compute": "bfloat16"}, 8.5, 1e-3, 2e-2),
        ({"compute": "int8"}, 9, 1e-3, 3e-2),
        ({"weights": "int4"}, 5.2, 2e-2, 0.16),
        ({"weights": "int4", "compute": "int8"}, 6, 2e-2, 0.16),
    ],
)
def test_options(options, bits, least_error, most_error, tmp_path):
    model, tokens = Tagger(), torch.randint(100, (2, 20))
    program = polyloom.compile(
        model,
        (tokens,),
        dynamic_shapes=({1: torch.export.Dim.DYNAMIC},),
        **options,
    )
    for x in (tokens, tokens[:, :2], tokens.repeat(1, 9)):
        assert least_error < error(program(x), model(x)) < most_error
    count = sum(x.numel() for x in model.parameters())
    assert weight_bytes(program, tmp_path) < 1.03 * count * bits / 8


def test_a_row_in_int8_does_not_depend_on_its_batch():
    layer, x = nn.Linear(70, 90), torch.randn(5, 70)
    program = polyloom.compile(layer, (x,), compute="int8")
    other = x.clone()
    other[1], other[2], other[3, 0] = 1000, 0, torch.nan
    result = program(other)
    assert torch.equal(result[0], program(x)[0])
    assert torch.equal(result[2], layer.bias)
    assert result[3].isnan().all()


def test_torch_compile_narrows_only_frozen_weights():
    layer, x = nn.Linear(70, 90), torch.randn(5, 70)

    def run(**options):
        torch.compiler.reset()
        return torch.compile(layer, backend="polyloom", options=options)(x)

    assert 1e-3 < error(run(weights="int8", freeze=True), layer(x)) < 1e-2
    assert 1e-4 < error(run(compute="bfloat16"), layer(x)) < 1e-2
    with pytest.raises(Exception, match='only with "freeze"'):
        run(weights="int8")
    with torch.enable_grad(), pytest.warns(UserWarning, match="gradients are"):
        assert_close(run(weights="int8", freeze=True), layer(x))


def test_weights_that_keep_changing_are_not_narrowed_silently():
    layer, x = nn.Linear(70, 90), torch.randn(5, 70)
    options = {"weights": "int8", "freeze": True}
    ours = torch.compile(layer, backend="polyloom", options=options)
    for _ in range(2):
        ours(x)
        layer.weight += 1
    with pytest.warns(UserWarning, match="keep changing"):
        assert_close(ours(x), layer(x))


def test_attention_in_bfloat16():
    layer = nn.TransformerEncoderLayer(64, 2, 128, batch_first=True).eval()
    x = torch.randn(2, 50, 64)
    program = polyloom.compile(layer, (x,), compute="bfloat16")
    assert 1e-4 < error(program(x), layer(x)) < 3e-3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": "int3"}, "weights is 'int3', not"),
        ({"compute": "int4"}, "no layer computes in int4"),
        ({"weights": "bfloat16", "compute": "int8"}, "takes weights in int8"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(polyloom.Error, match=message):
        polyloom.compile(nn.ReLU(), (torch.ones(1),), **options)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("cpu", ["native", "x86-64-v2"])
def test_weights_keep_their_own_type(dtype, cpu, tmp_path):
    model, tokens = Tagger().to(dtype), torch.randint(100, (2, 20))
    program = polyloom.compile(model, (tokens,), cpu=cpu)
    assert error(program(tokens), model(tokens).float()) < 1e-2
    stored = sum(x.nbytes for x in model.parameters())
    assert (
        weight_bytes(program, tmp_path) < 1.05 * stored
    )  # Panels have padding.


@pytest.mark.parametrize(
    "dtype", [torch.float32, torch.bfloat16, torch.float16]
)
@pytest.mark.parametrize("length", [1, 20])
def test_tied_weights_are_stored_once(dtype, length, tmp_path):
    model, tokens = Tied(70).to(dtype), torch.randint(1001, (length,))
    tokens[0] = 1000
    program = polyloom.compile(model, (tokens,))
    (rows, scores), expected = program(tokens), model(tokens)
    assert torch.equal(rows, expected[0])
    assert error(scores, expected[1].float()) < 1e-2
    assert weight_bytes(program, tmp_path) < 1.1 * model.table.weight.nbytes


@pytest.mark.parametrize(
    ("options", "bits"),
    [
        ({"weights": "bfloat16"}, 16),
        ({"compute": "bfloat16", "weights": "bfloat16"}, 16),
        ({"weights": "int4"}, 8),
        ({"compute": "int8"}, 8),
        ({"compute": "int8", "weights": "int4"}, 8),
    ],
)
def test_narrowed_tied_weights_are_stored_once(options, bits, tmp_path):
    model, tokens = Tied(256), torch.randint(1001, (5,))
    program = polyloom.compile(model, (tokens,), **options)
    for actual, expected in zip(program(tokens), model(tokens), strict=True):
        assert 0 < error(actual, expected) < 2e-2
    assert weight_bytes(program, tmp_path) < 1.1 * 1001 * 256 * bits / 8


def test_narrowed_tied_halves_are_stored_once(tmp_path):
    model, tokens = Tied(256).bfloat16(), torch.randint(1001, (5,))
    program = polyloom.compile(model, (tokens,), weights="int4")
    for actual, expected in zip(program(tokens), model(tokens), strict=True):
        assert 0 < error(actual, expected.float()) < 2e-2
    assert weight_bytes(program, tmp_path) < 1.1 * 1001 * 256


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8])
def test_pt2e(dtype):
    limits = torch.iinfo(dtype).min, torch.iinfo(dtype).max, dtype
    codes = torch.randint(-127, 128, (24, 8, 3, 3), dtype=torch.int8)
    # Powers of two keep the sums exact, so no value rounds the other way.
    scales = 0.5 ** torch.randint(6, 9, (24,)).double()
    channels = scales, torch.zeros(24, dtype=torch.int64), 0, -127, 127

    def model(x):
        x = PT2E.quantize_per_tensor(x, 1 / 32, 3, *limits)
        y = F.conv2d(
            PT2E.dequantize_per_tensor(x, 1 / 32, 3, *limits),
            PT2E.dequantize_per_channel(codes, *channels, torch.int8),
            padding=1,
        )
        by_channel = scales * 8, torch.arange(24), 1, *limits
        return (
            PT2E.quantize_per_tensor(y, 1 / 8, 7, *limits),
            PT2E.quantize_per_channel(y, *by_channel),
        )

    x = torch.randn(2, 8, 9, 9) * 3
    program = polyloom.compile(model, (x,))
    assert_close(program(x), model(x), rtol=0, atol=0)
    assert "dotmixedbytes" in program.source


def test_products_of_codes():
    a = torch.randint(-128, 128, (33, 70), dtype=torch.int8)
    b = torch.randint(-128, 128, (48, 70), dtype=torch.int8)
    x, scales = torch.randn(5, 64), torch.rand(48)

    def model(a, b, x):
        codes = b[:, :64].contiguous()
        product = torch.ops.aten._weight_int8pack_mm(x, codes, scales)
        return torch._int_mm(a, b.T), product

    ours = torch.compile(model, backend="polyloom", options={"fallback": False})
    assert_close(ours(a, b, x), model(a, b, x), rtol=1e-5, atol=1e-3)


@pytest.mark.parametrize("terms", [1, 3, 8, 16, 37])
def test_zero_points_on_both_sides(terms):
    a = torch.randint(256, (5, terms), dtype=torch.uint8)
    b = torch.randint(256, (terms, 12), dtype=torch.uint8)

    def model(a):
        return (a.int() - 101) @ (b.int() - 3)

    assert torch.equal(polyloom.compile(model, (a,))(a), model(a))


@pytest.mark.parametrize("seed", range(12))
def test_products_of_codes_in_groups(seed, tmp_path):
    """Whole numbers and powers of two, so that all sums are exact."""
    pick = random.Random(seed).choice
    group, bits = pick([16, 32, 32, 128]), pick([4, 4, 8])
    groups, columns = pick([2, 5]), pick([64, 100, 333])

    def codes(bits, *shape):
        dtype = pick([torch.int8, torch.uint8])
        least = -(1 << bits - 1) if dtype.is_signed else 0
        return torch.randint(least, least + (1 << bits), shape, dtype=dtype)

    w = codes(bits, columns, groups, group)
    zeros = pick([0, 3, codes(bits - 1, columns, groups, 1)])
    scales = 2.0 ** torch.randint(2, (columns, groups, 1)).half()
    has_own_zero = pick([False, True])

    def model(a, zero, scale):
        x = (a.float() - zero.float() if has_own_zero else a.float()) * scale
        weight = (w.float() - zeros) * scales.float()
        return F.linear(x.flatten(1), weight.flatten(1))

    varies = pick([False, True])
    rows = 9 if varies else pick([1, 7])
    a = codes(8 if bits == 4 else 5, 41, groups, group)
    given = a, codes(2, 41, 1, 1), 2.0 ** torch.randint(2, (41, groups, 1))
    program = polyloom.compile(
        model,
        tuple(x[:rows].clone() for x in given),
        dynamic_shapes=[{0: torch.export.Dim.AUTO}] * 3 if varies else None,
        cpu=pick(["native", "native", "x86-64-v2"]),
    )
    for count in (2, 9, 41) if varies else (rows,):
        inputs = [x[:count] for x in given]
        assert torch.equal(program(*inputs), model(*inputs))
    assert "dotmixedbytes" in program.source
    if columns == 64 and group > 16 and not has_own_zero:
        stored = w.numel() * (bits + 1.5) / 8
        assert weight_bytes(program, tmp_path) < stored + 2000


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("causal", [False, True])
def test_attention_reads_halves_where_they_lie(dtype, causal):
    def attend(q, k, v):
        return F.scaled_dot_product_attention(
            q.float(), k.float(), v.float(), is_causal=causal, enable_gqa=True
        )

    def operands(queries, keys):
        sizes = (4, queries), (2, keys), (2, keys)
        return tuple(torch.randn(1, *x, 42).to(dtype) for x in sizes)

    shapes = [{2: torch.export.Dim.AUTO}] * 3
    program = polyloom.compile(attend, operands(9, 20), dynamic_shapes=shapes)
    for sizes in ((2, 1500), (9, 20), (130, 300)):
        given = operands(*sizes)
        assert_close(program(*given), attend(*given))


def test_bags_widen_only_the_rows_that_they_read(tmp_path):
    bags, tokens = nn.EmbeddingBag(5000, 33).half(), torch.randint(5000, (7, 3))
    program = polyloom.compile(bags, (tokens,))
    assert_close(program(tokens), bags(tokens), rtol=2e-3, atol=1e-3)
    assert weight_bytes(program, tmp_path) < 1.05 * bags.weight.nbytes


def test_a_weight_of_8_bit_floats_is_refused_by_its_type():
    layer = nn.Linear(3, 4).to(torch.float8_e4m3fn)
    layer.forward = lambda x: x @ layer.weight.float()
    with pytest.raises(polyloom.Error, match="float8_e4m3fn is not supported"):
        polyloom.compile(layer, (torch.ones(4),))


def test_a_training_step_under_autocast():
    model, tokens = Tagger(), torch.randint(100, (2, 20))
    options = {"fallback": False}
    ours = torch.compile(model, backend="polyloom", options=options)

    def gradients(f):
        with torch.enable_grad(), torch.autocast("cpu"):
            loss = f(tokens).float().square().sum()
        return torch.autograd.grad(loss, list(model.parameters()))

    for actual, expected in zip(gradients(ours), gradients(model), strict=True):
        assert error(actual, expected) < 1e-2
