"""ONNX Runtime's fused products, norms and activations."""

import numpy as np
import pytest

from frontends.onnx import testing

CASES = {
    "activations": """(float[2,3,8] x, float[8] b) => (a, c, d, e, f) {
      a = ms.Gelu(x)
      c = ms.BiasGelu(x, b)
      d = ms.FastGelu(x, b)
      e = ms.FastGelu(x)
      f = ms.QuickGelu<alpha = 1.5>(x)
    }""",
    "skip_norms": """(float[2,3,8] x, float[2,3,8] s, float[3,8] shared,
        float[8] g, float[8] b) => (y, sum, z, r, other_sum) {
      y, "", "", sum = ms.SkipLayerNormalization<epsilon = 0.1>(x, s, g, b, g)
      z = ms.SkipLayerNormalization(x, shared, g)
      r, "", "", other_sum = ms.SkipSimplifiedLayerNormalization(x, s, g, b)
    }""",
    "norms_in_the_default_domain": """(float[2,3,8] x, float[8] g,
        float[3,8] wide) => (y, z) {
      y = LayerNormalization(x, g, g)
      z = SimplifiedLayerNormalization<axis = 1, epsilon = 0.1>(x, wide)
    }""",
    "matmul": """(float[2,3,4] a, float[2,5,3] b, float[5,2,4] c) => (y, z) {
      y = ms.FusedMatMul<transA = 1, transB = 1, alpha = 0.5>(a, b)
      z = ms.FusedMatMul<transBatchB = 1, transB = 1>(a, c)
    }""",
    "gemm": """(float[3,4] a, float[5,4] b, float[5] c) => (y, z) {
      y = ms.FusedGemm<transB = 1, activation = "Tanh">(a, b, c)
      z = ms.FusedGemm<transB = 1, beta = 2.0, activation = "HardSigmoid",
          activation_alpha = 0.3, activation_beta = 0.4>(a, b, c)
    }""",
    "conv": """(float[1,2,5,5] x, float[3,2,3,3] w, float[3] b,
        float[1,3,3,3] added) => (y, z) {
      y = ms.FusedConv<activation = "Relu">(x, w, b, added)
      z = ms.FusedConv<activation = "Clip", activation_params = [-1.0, 2.0],
          pads = [1, 1, 1, 1]>(x, w)
    }""",
}


def save(path, text):
    return testing.save(path, text.replace("ms.", "com.microsoft."), 14)


@pytest.mark.parametrize("name", CASES)
def test_matches_onnx_runtime(name, path):
    testing.check(save(path, CASES[name]))


@pytest.mark.parametrize("positions", ['""', "positions"])
def test_embeddings(positions, path):
    text = f"""(int32[2,n] ids, int32[2,n] segments, int32[2,n] mask,
        int32[2,n] positions, float[9,8] words, float[6,8] places,
        float[2,8] kinds, float[8] g, float[8] b) => (y, lengths, sum) {{
      y, lengths, sum = ms.EmbedLayerNormalization(
          ids, segments, words, places, kinds, g, b, mask, {positions})
    }}"""
    feed = testing.random_feed(save(path, text), n=4)
    for name, size in {"ids": 9, "segments": 2, "positions": 6}.items():
        feed[name] %= size
    feed["mask"] = np.int32([[1, 1, 1, 1], [1, 1, 0, 0]])
    testing.check(path, feed)


def test_an_unknown_activation_is_refused(path):
    text = """(float[3,3] x) => (y) {
      y = ms.FusedGemm<activation = "ScaledTanh">(x, x)
    }"""
    assert "the activation 'ScaledTanh'" in testing.refusal(save(path, text))
