"""Meanings that the conformance suite lacks, against ONNX Runtime.

The suite has only each operator's newest version, and passes as inputs what
models hold as constants.
"""

import sys
import types

import numpy as np
import onnx
import pytest

import polyloom
from frontends.onnx import testing

# An opset and a graph.
CASES = {
    "softmax_spans_all_later_axes": (
        11,
        """(float[2,3,4] x) => (a, b, c) {
          a = Softmax(x)
          b = LogSoftmax<axis = 0>(x)
          c = Hardmax<axis = -2>(x)
        }""",
    ),
    "softmax_spans_one_axis": (
        13,
        """(float[2,3,4] x) => (a, b, c) {
          a = Softmax(x)
          b = LogSoftmax<axis = 0>(x)
          c = Hardmax<axis = -2>(x)
        }""",
    ),
    "axes_are_attributes": (
        11,
        """(float[2,1,6] x) => (a, b, c, d, e, f, g) {
          a = Squeeze<axes = [-2]>(x)
          b = Squeeze(x)
          c = Unsqueeze<axes = [4, 0]>(x)
          d = ReduceSum<axes = [0, -1], keepdims = 0>(x)
          e, f = Split<axis = 2, split = [2, 4]>(x)
          g = ReduceMax(x)
        }""",
    ),
    "only_the_axes_of_a_sum_are_an_input": (
        13,
        """(float[2,3,4] x) => (a, b, c, d, e, f) <int64[1] last = {-1}> {
          a = ReduceSum(x, last)
          b = ReduceMean<axes = [1]>(x)
          c = ReduceL2<axes = [0, 2], keepdims = 0>(x)
          d = ReduceSum<noop_with_empty_axes = 1>(x)
          e, f = Split<axis = 2>(x)
        }""",
    ),
    "the_last_part_is_shorter": (
        18,
        """(float[7,2] x) => (a, b, c) {
          a, b, c = Split<num_outputs = 3>(x)
        }""",
    ),
    "norms_and_dropout": (
        11,
        """(float[2,2,3] x) => (a, b, c, d)
        <float[2] s = {2, 3}, float[2] t = {-1, 0.5}> {
          a = BatchNormalization<epsilon = 0.5>(x, s, t, t, s)
          b = InstanceNormalization(x, s, t)
          c = Dropout<ratio = 0.9>(x)
          d = LpNormalization<p = 1, axis = 1>(x)
        }""",
    ),
    "resize_has_empty_inputs": (
        11,
        """(float[1,1,4,5] x) => (a, b, c, d)
        <float[0] none = {}, float[4] scales = {1, 1, 1.5, 0.7},
         int64[4] sizes = {1, 1, 7, 3}> {
          a = Resize(x, none, scales)
          b = Resize<mode = "linear">(x, none, none, sizes)
          c = Resize<coordinate_transformation_mode = "tf_half_pixel_for_nn">(
              x, none, none, sizes)
          d = Resize<mode = "cubic",
              coordinate_transformation_mode = "asymmetric">(x, none, scales)
        }""",
    ),
    "resize_to_one_element": (
        13,
        """(float[1,1,4,5] x) => (a, b) <int64[4] sizes = {1, 1, 1, 3}> {
          a = Resize<mode = "cubic", coordinate_transformation_mode =
              "pytorch_half_pixel">(x, "", "", sizes)
          b = Resize<mode = "linear", coordinate_transformation_mode =
              "align_corners">(x, "", "", sizes)
        }""",
    ),
    "windows": (
        11,
        """(float[1,2,6,7] x, float[2,1,3,2] w) => (a, b, c, d, e, f) {
          a = Conv<group = 2, auto_pad = "SAME_LOWER", strides = [2, 2]>(x, w)
          b = ConvTranspose<auto_pad = "SAME_UPPER", strides = [2, 2]>(x, w)
          c = ConvTranspose<output_shape = [12, 13], strides = [2, 2]>(x, w)
          d, e = MaxPool<kernel_shape = [3, 2], strides = [2, 2],
              pads = [1, 0, 0, 1], ceil_mode = 1>(x)
          f = AveragePool<kernel_shape = [3, 3], pads = [0, 1, 2, 1]>(x)
        }""",
    ),
    "an_average_counts_padding_but_nothing_beyond": (
        19,
        """(float[1,1,6] x) => (y) {
          y = AveragePool<kernel_shape = [3], strides = [2], pads = [1, 1],
              ceil_mode = 1, count_include_pad = 1>(x)
        }""",
    ),
    "constant_conditions": (
        16,
        """(float[3] x, float[2,1] y) => (a, b, c)
        <bool[2,1,1] all = {1, 1}, bool[3] no = {0, 0, 0},
         bool[3] some = {0, 1, 0}> {
          a = Where(all, x, y)
          b = Where(no, x, y)
          c = Where(some, x, y)
        }""",
    ),
    "constant_indices": (
        11,
        """(float[5,4] x) => (a, b, c, d, e, f)
        <int64 last = {-1}, int64[2,2] falling = {3, 2, 1, 0},
         int64[3] wrapping = {1, 0, -1}, int64[2] same = {2, 2},
         int64[1] far = {-99}, int64[1] one = {1}, int64[1] back = {-2}> {
          a = Gather(x, last)
          b = Gather<axis = 1>(x, falling)
          c = Gather(x, wrapping)
          d = Gather<axis = -1>(x, same)
          e = Slice(x, back, far, one, back)
          f = Slice(x, far, back)
        }""",
    ),
    "pads_crop": (
        11,
        """(float[3,4] x) => (a, b, c)
        <int64[4] mixed = {1, -1, -2, 2}, int64[4] wide = {2, 0, 1, 3},
         float fill = {7}> {
          a = Pad(x, mixed, fill)
          b = Pad<mode = "reflect">(x, wide)
          c = Pad<mode = "edge">(x, mixed)
        }""",
    ),
    "integers": (
        13,
        """(int32[3,8] x) => (a, b, c, d, e, f)
        <int32 n = {-4}, int32 two = {2}, int32 start = {9}> {
          a = Div(x, n)
          b = Mod(x, n)
          c = Mod<fmod = 1>(x, n)
          d = Pow(x, two)
          e = ReduceMean<axes = [1]>(x)
          f = Range(start, n, n)
        }""",
    ),
    "grids_are_bilinear": (
        16,
        """(float[1,2,4,4] x, float[1,3,3,2] grid) => (a, b) {
          a = GridSample<mode = "bilinear">(x, grid)
          b = GridSample<mode = "bicubic", padding_mode = "reflection">(x, grid)
        }""",
    ),
    "recurrences_run_both_ways": (
        11,
        """(float[4,2,3] x, float[2,8,3] w, float[2,8,2] r, float[2,16] bias,
            float[1,6,3] v, float[1,6,2] s, float[1,12] more)
        => (a, b, c, d) {
          a, b, c = LSTM<hidden_size = 2, direction = "bidirectional">(
              x, w, r, bias)
          d = GRU<hidden_size = 2, direction = "reverse",
              linear_before_reset = 1>(x, v, s, more)
        }""",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_matches_onnx_runtime(name, path):
    opset, text = CASES[name]
    testing.check(testing.save(path, text, opset))


@pytest.mark.parametrize(
    "opset, node, cause",
    [
        (6, "Add<broadcast = 1>(x, x)", "Add before opset 7"),
        (27, "Log1p(x)", "Log1p before opset 29"),
        (13, "Gelu(x)", "Gelu before opset 20"),
        (99, "Relu(x)", "opset 99 is newer"),
        (18, "Relu<slope = 2.0>(x)", "attribute 'slope' is not supported"),
        (18, "Softmax<axis = 1.0>(x)", "'axis': it is of the wrong kind"),
    ],
)
def test_a_meaning_is_never_guessed(opset, node, cause, path):
    testing.save(path, f"(float[2,3] x) => (y) {{ y = {node} }}", opset)
    with pytest.raises(polyloom.Error, match=cause):
        polyloom.compile(path)


@pytest.fixture
def newer(monkeypatch):
    """The next opset, in an onnx package where only Neg has changed in it."""
    opset = onnx.defs.onnx_opset_version() + 1
    known = onnx.defs.get_schema
    changed = types.SimpleNamespace(since_version=opset)
    monkeypatch.setattr(onnx.defs, "onnx_opset_version", lambda: opset)
    monkeypatch.setattr(
        onnx.defs,
        "get_schema",
        lambda op, version: changed if op == "Neg" else known(op, version),
    )
    return opset


def test_a_newer_opset_is_taken_for_unchanged_operators(newer, path):
    testing.save(path, "(float[2] x) => (y) { y = Relu(x) }", newer)
    x = np.float32([-1, 2])
    assert polyloom.compile(path)(x).tolist() == [0, 2]
    outputs = polyloom.onnx.Backend.run_model(onnx.load(path), x)
    assert outputs.y.tolist() == [0, 2]


def test_a_newer_opset_is_refused_for_a_changed_operator(newer, path):
    testing.save(path, "(float[2] x) => (y) { t = Relu(x) y = Neg(t) }", newer)
    cause = f"Neg as changed in opset {newer}, in Neg 'y'$"
    with pytest.raises(polyloom.UnsupportedError, match=cause):
        polyloom.compile(path)


def test_a_newer_opset_is_refused_without_its_schemas(newer, path, monkeypatch):
    testing.save(path, "(float[2] x) => (y) { y = Relu(x) }", newer)
    assert f"opset {newer} is newer" in testing.refusal(path)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(polyloom.UnsupportedError, match="is newer"):
        polyloom.compile(path)


def test_aligned_corners_need_a_whole_size(path):
    text = """(float[1,1,%d,4] x) => (y) <float[4] scales = {1, 1, 0.6, 1.5}> {
      y = Resize<mode = "linear", coordinate_transformation_mode =
          "align_corners">(x, "", scales)
    }"""
    testing.check(testing.save(path, text % 5))
    assert "runtimes disagree" in testing.refusal(testing.save(path, text % 4))
