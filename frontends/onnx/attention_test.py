"""Which keys a query of Attention sees, against ONNX's reference."""

import numpy as np
import onnx
import onnx.reference
import pytest

import polyloom
from frontends.onnx import testing


def check(path, *feeds):
    program = polyloom.compile(path)
    reference = onnx.reference.ReferenceEvaluator(onnx.load(path))
    for feed in feeds:
        testing.assert_same(program(**feed), reference.run(None, feed))


@pytest.mark.parametrize(
    "attributes",
    [
        "is_causal = 1",
        "is_causal = 1, softcap = 2.0",
        "is_causal = 1, left_window_size = 2",
        "left_window_size = 1, right_window_size = 2",
    ],
)
def test_queries_are_the_last_valid_keys_of_a_cache(attributes, path):
    text = f"""(float[2,4,n,8] q, float[2,2,40,8] k, float[2,2,40,8] v,
        int64[2] valid) => (y) {{
      y = Attention<{attributes}>(q, k, v, "", "", "", valid)
    }}"""
    testing.save(path, text, 25)
    check(
        path,
        *(
            testing.random_feed(path, n=n) | {"valid": np.array(valid)}
            for n, valid in [(1, [6, 40]), (35, [37, 20]), (40, [40, 0])]
        ),
    )


@pytest.mark.parametrize("past", ['""', "past"])
def test_a_window_moves_with_the_past(past, path):
    text = f"""(float[1,2,5,4] q, float[1,2,5,4] k, float[1,2,3,4] past)
    => (y) {{
      y = Attention<left_window_size = 2, right_window_size = 0>(
          q, k, k, "", {past}, {past})
    }}"""
    check(testing.save(path, text, 25), testing.random_feed(path))


@pytest.mark.parametrize("length", ["1", "m"])
def test_a_short_mask_hides_the_rest_at_any_size(length, path):
    text = f"""(float[1,2,3,4] q, float[1,2,n,4] k, float[3,{length}] mask)
        => (y) {{ y = Attention(q, k, k, mask) }}"""
    testing.save(path, text, 24)
    check(path, *(testing.random_feed(path, n=5, m=m) for m in (2, 5)))
