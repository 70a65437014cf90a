"""ONNX Runtime's quantized operators."""

import ml_dtypes
import numpy as np
import pytest

import polyloom
from frontends.onnx import testing


def codes(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, 256, shape).astype(dtype)


def scales(*shape):
    return (np.random.default_rng(1).random(shape, np.float32) + 0.5) / 64


def save_product(path, bits=4, block=32, rest="", level=0, **changed):
    """80 terms, which are two and a half blocks of 32."""
    text = f"""(float[2,n,80] x, float[24] bias) => (y) {{
      y = com.microsoft.MatMulNBits<K = 80, N = 24, bits = {bits},
          block_size = {block}, accuracy_level = {level}>(x, w, scales {rest})
    }}"""
    weights = {
        "w": codes(24, 3, 4 * bits),
        "scales": scales(24, 3),
        "packed": codes(24, (3 * bits + 7) // 8),
        "real": scales(24, 3) * 400,
    }
    return testing.save(path, text, **weights | changed)


@pytest.mark.parametrize(
    "bits, rest",
    [
        (4, ""),
        (4, ', packed, "", bias'),
        (4, ", real"),
        (8, ""),
        (8, ", packed"),
        (2, ""),
    ],
)
def test_products_with_weights_in_blocks(bits, rest, path):
    save_product(path, bits, rest=rest, scales=scales(72) / bits)
    testing.check(path, *(testing.random_feed(path, n=n) for n in (1, 9)))


@pytest.mark.parametrize("bits, rest", [(4, ""), (4, ", packed"), (8, "")])
def test_accuracy_level_4_rounds_activations_as_onnx_runtime(bits, rest, path):
    feed = testing.random_feed(save_product(path, bits, rest=rest), n=9)
    (exact,) = testing.expected(path, feed)
    save_product(path, bits, rest=rest, level=4)
    program, (theirs,) = polyloom.compile(path), testing.expected(path, feed)
    errors = [np.linalg.norm(y - exact) for y in (program(**feed), theirs)]
    assert 0 < errors[0] < max(1.2 * errors[1], 6e-3 * np.linalg.norm(exact))
    assert "dotmixedbytes" in program.source


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"block": 24}, "its block size 24 is no power of two"),
        (
            {"block": 16},
            "'B' is a uint8[24, 3, 16], but 4 bits in blocks of 16",
        ),
        ({"bits": 3}, "its codes have 3 bits"),
        ({"scales": scales(3, 24)}, "'scales' is a float32[3, 24], but"),
        ({"rest": ", packed", "packed": codes(24, 3)}, "need a uint8[24, 2]"),
    ],
)
def test_a_wrong_packing_names_the_node(options, cause, path):
    message = testing.refusal(save_product(path, **options))
    assert "MatMulNBits 'y'" in message
    assert cause in message


def nibbles(dtype, *shape):
    return (codes(*shape) % 16).view(dtype)


TABLES = {
    "bytes": ("bits = 8", {"w": codes(9, 64), "zeros": codes(9, 4)}),
    "packed": ("bits = 4", {"w": codes(9, 32), "zeros": codes(9, 2)}),
    "int4": (
        "gather_axis = 1",
        {
            "w": nibbles(ml_dtypes.int4, 9, 57),
            "zeros": nibbles(ml_dtypes.int4, 9, 4),
        },
    ),
}


@pytest.mark.parametrize("name", TABLES)
def test_gathering_from_a_table_in_blocks(name, path):
    attributes, weights = TABLES[name]
    node = f"com.microsoft.GatherBlockQuantized<block_size = 16, {attributes}>"
    text = f"""(int64[2,2] i) => (y, z) {{
      y = {node}(w, i, scales, zeros)
      z = {node}(w, i, scales)
    }}"""
    testing.save(path, text, 21, scales=scales(9, 4), **weights)
    program = testing.check(path, {"i": np.array([[8, 0], [-2, 3]])})
    with pytest.raises(polyloom.Error, match="out of range"):
        program(np.array([[0, 0], [0, 99]]))


def test_weights_stay_packed(path):
    text = """(int64[n] i) => (y) {
      x = com.microsoft.GatherBlockQuantized<block_size = 32>(table, i, scales)
      y = com.microsoft.MatMulNBits<K = 512, N = 512, block_size = 32>(
          x, w, scales)
    }"""
    weights = {
        "table": codes(512, 256),
        "w": codes(512, 16, 16),
        "scales": scales(512, 16),
    }
    polyloom.compile(testing.save(path, text, **weights)).save(
        path.with_suffix(".so")
    )
    stored = path.with_suffix(".weights.safetensors").stat().st_size
    assert stored < 1.5 * path.stat().st_size


LAYERS = {
    "add": "QLinearAdd(x, s, z, row, t, z, u, z)",
    "mul": "QLinearMul(x, s, z, row, t, z, u, z)",
    "sigmoid": "QLinearSigmoid(x, u, z, t, z)",
    "leaky_relu": "QLinearLeakyRelu<alpha = 0.3>(x, s, z, t, z)",
    "softmax": "QLinearSoftmax<opset = 13, axis = 1>(x, s, z, fine, z)",
    "old_softmax": "QLinearSoftmax<opset = 11, axis = 2>(x, s, z, fine, z)",
    "where": "QLinearWhere(mask, x, s, z, row, t, z, u, z)",
    "concat": "QLinearConcat<axis = 1>(u, z, x, s, z, x, u, z)",
    "pool": "QLinearAveragePool<kernel_shape = [3, 2], pads = [1, 0, 1, 0]>"
    "(x, s, z, t, z)",
    "global_pool": "QLinearGlobalAveragePool<channels_last = 1>(x, s, z, t, z)",
    "dequantize": "DequantizeLinear(x, s, z)",
    "quantize": "QuantizeLinear(real, s, z)",
    "gemm": "QGemm<alpha = 0.5>"
    "(matrix, s, z, w, columns, zeros, sums, coarse, z)",
    "gemm_to_float": "QGemm<transB = 1>(matrix, s, z, matrix, t, z)",
    "to_float": "MatMulIntegerToFloat(x, w, s, columns, z, zeros, columns)",
    "dynamic": "DynamicQuantizeMatMul(real, w, columns, zeros, columns)",
    "attention": "QAttention<num_heads = 2>"
    '(tokens, w, columns, fine, columns, "", z, zeros)',
}


@pytest.mark.parametrize("name", LAYERS)
def test_layers_on_codes(name, path):
    text = f"""(uint8[2,3,4,32] x, uint8[32] row, uint8[5,32] matrix,
        uint8[2,5,32] tokens, float[5,32] real) => (y) {{
      y = com.microsoft.{LAYERS[name]}
    }}"""
    testing.save(
        path,
        text,
        s=np.float32(0.0131),
        t=np.float32(0.009173),
        u=np.float32(0.0293),
        fine=np.float32(1 / 256),
        coarse=np.float32(1.37),
        z=np.uint8(101),
        mask=np.arange(32) % 3 == 0,
        w=codes(32, 12),
        columns=scales(12) / 4,
        zeros=codes(12),
        sums=codes(12, dtype=np.int32) * 50,
    )
    feed = testing.random_feed(path)
    feed |= {k: codes(*x.shape) for k, x in feed.items() if k != "real"}
    testing.check(path, feed)


def test_quantized_embeddings(path):
    text = """(int32[1,3] ids, int32[1,3] kinds) => (y, lengths) {
      y, lengths = com.microsoft.QEmbedLayerNormalization(ids, kinds, words,
          places, words, gain, gain, kinds, s, t, s, t, s, z, z, z, z, z)
    }"""
    s, t = scales(2)
    weights = {
        "words": codes(5, 8),
        "places": codes(4, 8)[::-1],
        "gain": codes(8),
    }
    testing.save(path, text, s=s, t=t, z=np.uint8(101), **weights)
    testing.check(
        path, {"ids": np.int32([[4, 0, 2]]), "kinds": np.int32([[1, 1, 0]])}
    )
