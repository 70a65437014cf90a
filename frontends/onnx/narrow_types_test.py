"""Integers of 4 bits and floats of 8, against ONNX's reference."""

import ml_dtypes
import numpy as np
import onnx
import onnx.reference
import pytest

import polyloom
from frontends.onnx import testing

INTEGERS = [onnx.TensorProto.INT4, onnx.TensorProto.UINT4]
FLOATS = [
    onnx.TensorProto.FLOAT8E4M3FN,
    onnx.TensorProto.FLOAT8E4M3FNUZ,
    onnx.TensorProto.FLOAT8E5M2,
    onnx.TensorProto.FLOAT8E5M2FNUZ,
]
dtype_of = onnx.helper.tensor_dtype_to_np_dtype


def expected(path, feed):
    with np.errstate(all="ignore"):
        return onnx.reference.ReferenceEvaluator(onnx.load(path)).run(
            None, feed
        )


def check(path, **feed):
    program = polyloom.compile(path)
    testing.assert_same(program(**feed), expected(path, feed))
    return program


def check_exactly(path, **feed):
    wanted = expected(path, feed)
    for ours, theirs in zip(
        polyloom.compile(path)(**feed), wanted, strict=True
    ):
        np.testing.assert_array_equal(ours, theirs, strict=True)
        numbers = ~np.isnan(theirs)
        assert (np.signbit(ours) == np.signbit(theirs))[numbers].all()


def codes(number, *shape):
    least = -8 if number == onnx.TensorProto.INT4 else 0
    numbers = np.random.default_rng(0).integers(least, least + 16, shape)
    return numbers.astype(dtype_of(number))


@pytest.mark.parametrize("number", FLOATS)
def test_every_float_and_every_tie(number, path):
    every = np.arange(256, dtype=np.uint8).view(dtype_of(number))
    with np.errstate(all="ignore"):
        exact = np.sort(every.astype(np.float32))
        ties = (exact[1:] + exact[:-1]) / 2
    beside = [np.nextafter(ties, np.float32(end)) for end in (-np.inf, np.inf)]
    beyond = np.float32([248, 464, 465, 61440, 1e9, np.inf, np.nan, 1e-30])
    x = np.concatenate([exact, ties, *beside, beyond, -beyond])
    text = f"""(float[{len(x)}] x) => (decoded, saturated, overflowed) {{
      decoded = Cast<to = 1>(every)
      a = Cast<to = {number}>(x)
      saturated = Cast<to = 1>(a)
      b = CastLike<saturate = 0>(x, every)
      overflowed = Cast<to = 1>(b)
    }}"""
    check_exactly(testing.save(path, text, 24, every=np.tile(every, 5)), x=x)


@pytest.mark.parametrize("number", INTEGERS + FLOATS)
def test_quantizing_and_back(number, path):
    text = f"""(float[3,50] x) => (y, z) {{
      q = QuantizeLinear<axis = 0>(x, scale, zero)
      y = DequantizeLinear<axis = 0>(q, scale, zero)
      r = QuantizeLinear<axis = 0, output_dtype = {number}>(x, scale)
      z = DequantizeLinear<axis = 0>(r, scale)
    }}"""
    zero = (
        codes(number, 3)
        if number in INTEGERS
        else np.zeros(3, dtype_of(number))
    )
    testing.save(path, text, 24, scale=np.float32([1, 0.25, 0.003]), zero=zero)
    check_exactly(path, **testing.random_feed(path))


@pytest.mark.parametrize("number", INTEGERS)
@pytest.mark.parametrize("columns", [40, 41])
def test_weights_in_blocks(number, columns, path):
    text = """(float[3,37] x) => (y) {
      w = DequantizeLinear<axis = 0, block_size = 16>(codes, scale, zero)
      y = MatMul(x, w)
    }"""
    testing.save(
        path,
        text,
        21,
        codes=codes(number, 37, columns),
        scale=np.random.default_rng(0).random((3, columns), np.float32) / 8,
        zero=codes(number, 3, columns),
    )
    check(path, **testing.random_feed(path))


@pytest.mark.parametrize(
    "number", [onnx.TensorProto.INT4, onnx.TensorProto.FLOAT8E5M2]
)
def test_tables_and_weights_stay_narrow(number, path):
    text = """(int64[n] i) => (y) {
      real_table = DequantizeLinear<axis = 0>(table, scale)
      x = Gather(real_table, i)
      real_weight = DequantizeLinear(weight, scale)
      y = MatMul(x, real_weight)
    }"""
    table = codes(number, 256, 256)
    scale = np.linspace(0.001, 0.002, 256, dtype=np.float32)
    testing.save(path, text, 21, table=table, weight=table.T, scale=scale)
    program = check(path, i=np.array([255, 0, -7]))
    program.save(path.with_suffix(".so"))
    stored = path.with_suffix(".weights.safetensors").stat().st_size
    assert stored < 1.5 * path.stat().st_size


def test_a_constant_in_the_field_for_integers(path):
    model = testing.model(
        """(int32[3] x) => (y, z) {
          c = Constant<value = int32[1] {0}>()
          y = Cast<to = 6>(c)
          wrapped = Cast<to = 22>(x)
          z = Cast<to = 6>(wrapped)
        }""",
        21,
    )
    model.graph.node[0].attribute[0].t.CopyFrom(
        onnx.helper.make_tensor("", onnx.TensorProto.INT4, [3], [-8, 7, -1])
    )
    onnx.save(model, path)
    y, z = polyloom.compile(path)(np.int32([-9, 8, 200]))
    assert (y.tolist(), z.tolist()) == ([-8, 7, -1], [7, -8, -8])


@pytest.mark.parametrize(
    "node, cause",
    [
        ("Add(w, w)", "Add 'y': the type int4 is not supported here"),
        ("Cast<to = 22>(x)", "output 'y': the type int4 is not supported here"),
        ("DequantizeLinear(w, one, zero)", "holds uint4, but 'x' holds int4"),
        ("DequantizeLinear(w, x)", "'x_scale' is a float32[3], but axis 1"),
        (
            "DequantizeLinear<block_size = 2>(w, x)",
            "blocks of 2 need a float32[2, 2]",
        ),
    ],
)
def test_is_refused(node, cause, path):
    testing.save(
        path,
        f"(float[3] x) => (y) {{ y = {node} }}",
        21,
        w=np.zeros((2, 4), ml_dtypes.int4),
        one=np.float32(1),
        zero=np.zeros((), ml_dtypes.uint4),
    )
    assert cause in testing.refusal(path)
