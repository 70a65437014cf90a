"""The forms that operators had in the opsets from 7 to 10."""

import numpy as np
import pytest

import polyloom
from frontends.onnx import testing

BODY = """body = step (float[4] sum, float[4] row)
    => (float[4] next, float[4] out) {
  next = Add(sum, row)
  out = Mul(next, row)
}"""

CASES = {
    "clip": (7, "y = Clip<min = -0.5, max = 0.25>(x)"),
    "clip_one_side": (10, "y = Clip<max = 0.25>(x)"),
    "pad": (7, "y = Pad<pads = [0, 0, 1, 2, 0, 1, 0, -1], value = 1.5>(x)"),
    "reflect": (10, 'y = Pad<pads = [0,0,1,2,0,0,2,1], mode = "reflect">(x)'),
    "slice": (
        9,
        "y = Slice<starts = [1, -4], ends = [99, -1], axes = [3, 2]>(x)",
    ),
    "slice_first_axes": (7, "y = Slice<starts = [0, 1], ends = [1, 2]>(x)"),
    "top_k": (9, "y, indices = TopK<k = 3, axis = 2>(x)"),
    "upsample": (7, "y = Upsample<scales = [1.0, 1.0, 2.0, 1.5]>(x)"),
    "upsample_linear": (9, 'y = Upsample<mode = "linear">(x, up)'),
    "resize_both_ways": (10, "y = Resize(x, mixed)"),
    "resize_linear": (10, 'y = Resize<mode = "linear">(x, mixed)'),
    "transposed": (
        7,
        "y = ConvTranspose<strides = [2, 2], pads = [1, 0, 0, 1]>(x, w)",
    ),
    "transposed_to_a_shape": (
        10,
        "y = ConvTranspose<strides = [2, 2], output_shape = [10, 12]>(x, w)",
    ),
    "transposed_same": (
        10,
        'y = ConvTranspose<strides = [2, 2], auto_pad = "SAME_UPPER">(x, w)',
    ),
    "gather": (7, "y = Gather<axis = 2>(x, picks)"),
    "one_hot": (9, "y = OneHot(picks, depth, off_on)"),
}


@pytest.mark.parametrize("name", CASES)
def test_matches_onnx_runtime(name, path):
    opset, node = CASES[name]
    testing.save(
        path,
        f"(float[1,2,5,6] x) => (y) {{ {node} }}",
        opset,
        up=np.float32([1, 1, 2, 3]),
        mixed=np.float32([1, 1, 0.6, 2]),
        w=np.random.default_rng(0).normal(size=(2, 3, 3, 3)).astype("f4"),
        picks=[4, 0, 3],
        depth=4,
        off_on=np.float32([-1, 2]),
    )
    testing.check(path)


def test_scan_has_a_batch_in_opset_8(path):
    text = f"""(float[2,4] start, float[2,3,4] x) => (last, y) {{
      last, y = Scan<num_scan_inputs = 1, directions = [1], {BODY}>(
          "", start, x)
    }}"""
    testing.check(testing.save(path, text, 8))
    testing.save(path, text.replace('""', "lengths"), 8, lengths=[3, 2])
    with pytest.raises(polyloom.UnsupportedError, match="'sequence_lens'"):
        polyloom.compile(path)
