"""Named dimensions, and the arithmetic on them."""

import numpy as np
import pytest

import polyloom
from frontends.onnx import testing

RELU = "(float[batch,3] x) => (y) { y = Relu(x) }"


def at_sizes(path, *sizes, **options):
    feeds = [testing.random_feed(path, **some) for some in sizes]
    return testing.check(path, *feeds, **options)


def test_shape_arithmetic_becomes_symbolic_sizes(path):
    text = """(float[b,s,6] x) => (y)
    <int64 first = {0}, int64 second = {1}, int64[1] zero = {0},
     int64[2] heads = {2, -1}> {
      shape = Shape(x)
      batch = Gather(shape, first)
      length = Gather(shape, second)
      product = Mul(batch, length)
      rows = Unsqueeze(product, zero)
      wanted = Concat<axis = 0>(rows, heads)
      y = Reshape(x, wanted)
    }"""
    testing.save(path, text)
    program = at_sizes(path, {"b": 1, "s": 1}, {"b": 2, "s": 5})
    graph = str(program.sdfg)
    assert "float32[b*s, 2, 3]" in graph
    assert "int64" not in graph


def test_the_exporters_expand_range_and_scaled_sizes(path):
    text = """(float[n] x) => (y, z)
    <int64[1] keep = {-1}, int64[2] ones = {1, 1}, int64[1] start = {0},
     int64 zero = {0}, int64 two = {2}, float factor = {0.75}> {
      size = Shape(x)
      wanted = Concat<axis = 0>(size, keep)
      kept = Equal(wanted, keep)
      shape = Where(kept, ones, wanted)
      y = Expand(x, shape)
      real = Cast<to = 1>(size)
      scaled = Mul(real, factor)
      whole = Ceil(scaled)
      end = Cast<to = 7>(whole)
      limit = Squeeze(end, start)
      positions = Range(zero, limit, two)
      z = Gather(x, positions)
    }"""
    at_sizes(testing.save(path, text), {"n": 1}, {"n": 4}, {"n": 11})


def test_windows_over_a_dynamic_image(path):
    text = """(float[1,2,h,w] x, float[3,2,3,3] filters) => (y)
    <float[4] scales = {1, 1, 2, 2}> {
      same = Conv<auto_pad = "SAME_UPPER", strides = [2, 2]>(x, filters)
      pooled = MaxPool<kernel_shape = [2, 2]>(same)
      y = Resize(pooled, "", scales)
    }"""
    at_sizes(testing.save(path, text), {"h": 3, "w": 4}, {"h": 8, "w": 7})


@pytest.mark.parametrize(
    "node",
    [
        "BatchNormalization(x, two, two, two, two)",
        "InstanceNormalization(x, two, two)",
        "RNN<hidden_size = 1>(x, w, r)",
    ],
)
def test_weights_settle_a_dynamic_width(node, path):
    text = f"""(float[a,b,c] x) => (y)
    <float[2] two = {{1, 2}}, float[1,1,2] w = {{1, 2}}, float[1,1,1] r = {{3}}>
    {{ y = {node} }}"""
    at_sizes(testing.save(path, text), {"a": 3, "b": 2, "c": 2})


def test_a_call_checks_what_the_operators_imply(path):
    text = """(float[n] x, float[m] y) => (z)
    <float[4] table = {1, 2, 3, 4}, int64[1] zero = {0}> {
      size = Shape(x)
      positions = Slice(table, zero, size)
      sum = Add(x, y)
      z = Add(sum, positions)
    }"""
    program = at_sizes(testing.save(path, text), {"n": 4, "m": 4})
    for n, m in (5, 5), (3, 2), (3, 1):
        with pytest.raises(polyloom.Error, match=r"input '[xy]'"):
            program(**testing.random_feed(path, n=n, m=m))


def test_dims_bound_and_fix(path):
    testing.save(path, RELU)
    bounded = at_sizes(path, {"batch": 0}, {"batch": 4}, dims={"batch": (0, 4)})
    fixed = at_sizes(path, {"batch": 4}, dims={"batch": 4})
    assert "float32[4, 3]" in str(fixed.sdfg)
    for program in bounded, fixed:
        with pytest.raises(polyloom.Error, match="input 'x'"):
            program(np.zeros((5, 3), np.float32))


@pytest.mark.parametrize("flags, batch", [((), 1), (("--dim", "b=4:9"), 4)])
def test_a_batch_is_taken_to_be_small(flags, batch, path):
    testing.save(path, "(float[b,s] x) => (y) { y = Relu(x) }")
    report = testing.command("explain", path, *flags).stdout
    assert f"are for b = {batch}, s = 128." in report


def test_the_flag_reaches_the_library(path):
    library, x = path.with_suffix(".so"), path.with_suffix(".npy")
    testing.save(path, RELU)
    done = testing.command("compile", path, "--dim", "batch=1:4", "-o", library)
    assert done.returncode == 0, done.stderr
    for batch, status in (4, 0), (5, 1):
        np.save(x, np.ones((batch, 3), np.float32))
        done = testing.command("run", library, "--input", f"x={x}")
        assert done.returncode == status, done.stderr


def test_a_dimension_without_a_name_gets_its_inputs(path):
    testing.save(path, "(float[2,?] x) => (y) { y = Relu(x) }")
    message = testing.refusal(path, "--dim", "batch=2")
    assert "no dynamic dimension 'batch'; the model has 'x_1'" in message


@pytest.mark.parametrize("value", ["batch", "batch=4:1", "batch=-1", "batch=x"])
def test_a_malformed_flag_is_wrong_usage(value, path):
    done = testing.command("check", testing.save(path, RELU), "--dim", value)
    assert done.returncode == 2
    assert "NAME=MIN:MAX" in done.stderr


def test_a_rank_that_depends_on_a_size_asks_for_a_bound(path):
    testing.save(path, "(float[n,1] x) => (y) { y = Squeeze(x) }")
    assert "bound it with --dim" in testing.refusal(path)
    at_sizes(path, {"n": 3}, dims={"n": (2, 8)})


def test_a_shape_from_data_names_its_input(path):
    text = "(float[6] x, int64[2] to) => (y) { y = Reshape(x, to) }"
    message = testing.refusal(testing.save(path, text))
    assert "Reshape 'y'" in message
    assert "depends on the values of 'to'" in message


@pytest.mark.parametrize(
    "start, end, step",
    [(-1, -3, 1), (-1, -3, 2), (-3, -1, -2), (-5, -4, -1), (-1, 1, 1)],
)
def test_a_slice_that_is_always_or_mostly_empty(start, end, step, path):
    text = f"""(float[n] x) => (y)
    <int64[1] start = {{{start}}}, int64[1] end = {{{end}}},
     int64[1] axis = {{0}}, int64[1] step = {{{step}}}>
    {{ y = Slice(x, start, end, axis, step) }}"""
    at_sizes(testing.save(path, text), {"n": 1}, {"n": 2}, {"n": 7})


COUNTED = """(float[n] x, int64 step) => (y) <int64 zero = {0}> {
  total = ReduceSum<keepdims = 0>(x)
  length = Cast<to = 7>(total)
  positions = Range(zero, length, step)
  column = Unsqueeze(positions, last)
  real = Cast<to = 1>(column)
  y = Mul(real, x)
}"""


def counted(total, step=1):
    return {"x": np.float32([total, 1, -1]), "step": np.array(step)}


def test_a_range_up_to_a_computed_length_needs_no_bound(path):
    testing.save(path, COUNTED, last=[1])
    feeds = counted(5), counted(0), counted(-7, -2), counted(100_000, 3)
    program = testing.check(path, *feeds)
    for feed in counted(1e12), counted(5, step=0):
        with pytest.raises(polyloom.Error, match="length of 'positions'"):
            program(**feed)


def test_a_computed_length_may_be_bounded(path):
    testing.save(path, COUNTED, last=[1])
    program = testing.check(path, counted(9), dims={"positions": (1, 9)})
    with pytest.raises(polyloom.Error, match=r"not in \[1, 9\]"):
        program(**counted(10))


def test_a_range_of_floats_from_data(path):
    text = "(float a, float b, float c) => (y) { y = Range(a, b, c) }"
    feed = dict(
        zip("abc", map(np.array, np.float32([1.5, -2, -0.25])), strict=True)
    )
    testing.check(testing.save(path, text), feed)


def test_the_default_bound_shrinks_as_tensors_grow_with_it(path):
    text = """(int64 n) => (y) {
      i = Range(zero, n, one)
      column = Unsqueeze(i, last)
      y = Less(i, column)
    }"""
    testing.save(path, text, zero=0, one=1, last=[1])
    program = testing.check(path, {"n": np.array(70)})
    with pytest.raises(polyloom.Error, match=r"not in \[0, 16384\]"):
        program(np.array(20_000))
