"""ONNX Runtime's operators for attention."""

import numpy as np
import onnx
import pytest

import polyloom
from frontends.onnx import testing


def tables(features):
    angles = np.outer(np.arange(16), np.linspace(0.1, 1, features // 2))
    return {
        "cos": np.cos(angles, dtype="f4"),
        "sin": np.sin(angles, dtype="f4"),
    }


def decoder(path, attributes="", qkv="q, k, v", more="", features=16):
    """Four heads of 16 features, which share two keys."""
    text = f"""(float[b,n,64] q, float[b,n,32] k, float[b,n,32] v,
        float[b,n,128] packed, float[b,2,p,16] past_k, float[b,2,p,16] past_v,
        int32[b] last, int32 total) => (y, keys, values) {{
      y, keys, values = com.microsoft.GroupQueryAttention<
          num_heads = 4, kv_num_heads = 2 {attributes}>(
          {qkv}, past_k, past_v, last, total {more})
    }}"""
    return testing.save(path, text, **tables(features))


def step(path, tokens, cache, lengths):
    """`lengths` count the tokens of each sequence, with the new ones."""
    feed = testing.random_feed(path, b=len(lengths), n=tokens, p=cache)
    total = np.array(max(lengths), np.int32)
    return feed | {"last": np.int32(lengths) - 1, "total": total}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"attributes": ", local_window_size = 2, scale = 0.1"},
        {"attributes": ", softcap = 1.5"},
        {
            "attributes": ", do_rotary = 1",
            "more": ", cos, sin",
            "qkv": 'packed, "", ""',
        },
        {
            "attributes": ", do_rotary = 1, rotary_interleaved = 1",
            "more": ", cos, sin",
        },
    ],
)
def test_prompts_and_steps_over_a_cache(options, path):
    decoder(path, **options)
    testing.check(
        path,
        step(path, tokens=5, cache=0, lengths=[5, 5]),
        step(path, tokens=1, cache=5, lengths=[6, 3]),
        step(path, tokens=3, cache=4, lengths=[7]),
        # The cache has room to spare.
        step(path, tokens=1, cache=9, lengths=[4, 6]),
        step(path, tokens=4, cache=9, lengths=[4]),
        dims={"p": (0, 16)},
    )


def test_lengths_beyond_the_cache_fail_the_call(path):
    program = polyloom.compile(decoder(path))
    feed = step(path, tokens=1, cache=5, lengths=[6])
    with pytest.raises(polyloom.Error, match="seqlens_k"):
        program(**feed | {"last": np.int32([6])})
    with pytest.raises(polyloom.Error, match="total_sequence_length exceeds"):
        program(**feed | {"total": np.array(7, np.int32)})


def test_a_total_from_the_mask_with_positions_and_a_bias(path):
    text = """(float[2,1,64] q, float[2,1,16] k, float[2,1,p,16] past,
        int32[2] last, int64[2,1] positions, float[2,1,1,t] bias)
        => (y, keys, values) {
      size = Shape<start = 3>(bias)
      total = Cast<to = 6>(size)
      y, keys, values = com.microsoft.GroupQueryAttention<
          num_heads = 4, kv_num_heads = 1, do_rotary = 1>(
          q, k, k, past, past, last, total, cos, sin, positions, bias, "")
    }"""
    feed = testing.random_feed(testing.save(path, text, **tables(16)), p=4, t=5)
    positions = np.array([[9], [2]])
    testing.check(
        path, feed | {"last": np.int32([4, 2]), "positions": positions}
    )


def test_a_cache_of_halves(path):
    wide = decoder(path.with_name("wide.onnx"))
    model = onnx.load(wide)
    for value in model.graph.input[:-2]:
        value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    onnx.save(model, path)
    feed = step(path, tokens=1, cache=5, lengths=[6, 3])
    widened = {
        name: x.astype("f4") if x.dtype == "f2" else x
        for name, x in feed.items()
    }
    wanted = testing.expected(wide, widened)
    for ours, theirs in zip(
        polyloom.compile(path)(**feed), wanted, strict=True
    ):
        assert ours.dtype == "f2"
        # One rounding to float16.
        np.testing.assert_allclose(ours, theirs, rtol=2**-11, atol=1e-5)


@pytest.mark.parametrize("window", [-1, 3])
def test_a_prompt_without_a_cache(window, path):
    text = f"""(float[1,5,32] q, float[1,5,16] k) => (y, keys, values) {{
      y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 2,
          kv_num_heads = 1, local_window_size = {window}>(
          q, k, k, "", "", last, total)
    }}"""
    testing.check(
        testing.save(path, text, last=np.int32([4]), total=np.int32(5))
    )


@pytest.mark.parametrize(
    "options, cause",
    [
        ({"more": ', "", "", "", "", q'}, "with the input 'head_sink'"),
        ({"attributes": ", smooth_softmax = 1"}, "'smooth_softmax' is 1"),
        ({"attributes": ", do_rotary = 1"}, "needs the inputs 'cos_cache'"),
        (
            {
                "attributes": ", do_rotary = 1",
                "more": ", cos, sin",
                "features": 32,
            },
            "more features than a head has",
        ),
    ],
)
def test_is_refused(options, cause, path):
    assert cause in testing.refusal(decoder(path, **options))


def test_rotary_embeddings(path):
    text = """(float[2,3,32] x, float[2,2,3,8] by_head) => (y, z, part) {
      y = com.microsoft.RotaryEmbedding(x, positions, cos, sin)
      z = com.microsoft.RotaryEmbedding<interleaved = 1>(
          by_head, first, cos, sin)
      part = com.microsoft.RotaryEmbedding<num_heads = 2,
          rotary_embedding_dim = 8>(x, first, cos, sin)
    }"""
    positions = [[0, 1, 2], [7, 5, 15]]
    testing.check(
        testing.save(path, text, positions=positions, first=[4], **tables(8))
    )


# For two sequences of five keys.
MASKS = {
    "ends": np.int32([5, 3]),
    "spans": np.int32([5, 4, 0, 1]),
    "keys": np.int32([[1, 1, 1, 0, 1], [1, 0, 1, 1, 0]]),
    "pairs": np.int32(np.arange(30).reshape(2, 3, 5) % 4 != 3),
}


@pytest.mark.parametrize("mask", ['""', *MASKS])
def test_self_attention_with_a_cache(mask, path):
    text = f"""(float[2,3,6] x, float[6,24] w, float[24] b,
        float[2,2,2,2,4] past) => (y, present) {{
      y, present = com.microsoft.Attention<num_heads = 2, unidirectional = 1>(
          x, w, b, {mask}, past)
    }}"""
    testing.check(testing.save(path, text, **MASKS))


def test_self_attention_with_wider_values(path):
    text = """(float[2,5,6] x, float[6,28] w, float[28] b,
        float[1,2,5,5] bias) => (y) {
      y = com.microsoft.Attention<num_heads = 2, qkv_hidden_sizes = [8, 8, 12],
          scale = 0.2, mask_filter_value = -2.0>(x, w, b, keys, "", bias)
    }"""
    testing.check(testing.save(path, text, **MASKS))


def test_multi_head_attention(path):
    text = """(float[2,3,8] q, float[2,3,8] k, float[2,5,8] far,
        float[2,5,12] v, float[28] b, float[2,2,2,4] past,
        float[2,2,5,4] cached, float[2,1,3,5] bias)
        => (cross, from_cache, causal, y, all_k, all_v) {
      cross = com.microsoft.MultiHeadAttention<num_heads = 2>(
          q, far, v, b, keys, bias)
      from_cache = com.microsoft.MultiHeadAttention<num_heads = 2>(
          q, cached, cached)
      causal = com.microsoft.MultiHeadAttention<num_heads = 2,
          unidirectional = 1>(q, k, k)
      y, all_k, all_v = com.microsoft.MultiHeadAttention<num_heads = 2,
          unidirectional = 1>(q, k, q, "", "", "", past, past)
    }"""
    testing.check(testing.save(path, text, **MASKS))
