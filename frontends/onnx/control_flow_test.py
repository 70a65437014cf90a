"""If, Loop, Scan and local functions, against ONNX Runtime."""

import numpy as np
import pytest

import polyloom
from frontends.onnx import testing

X = np.array([1, -2, 3], np.float32)


def test_a_branch_on_data(path):
    text = """(float[3] x) => (y, z) <float zero = {0}> {
      sum = ReduceSum<keepdims = 0>(x)
      positive = Greater(sum, zero)
      y, z = If(positive) <
        then_branch = yes () => (float[3] a, float[?] b) {
          a = Exp(x)
          b = Concat<axis = 0>(x, a)
        },
        else_branch = no () => (float[3] c, float[?] d) {
          c = Neg(x)
          d = Identity(x)
        }>
    }"""
    testing.check(testing.save(path, text), {"x": X}, {"x": -X})


def test_a_branch_on_a_size_does_not_restrict_it(path):
    text = """(float[n] x) => (y) <int64 four = {4}, int64[1] fifth = {4}> {
      size = Size(x)
      long = Greater(size, four)
      y = If(long) <
        then_branch = yes () => (float[1] a) { a = Gather(x, fifth) },
        else_branch = no () => (float[1] b) { b = ReduceMax(x) }>
    }"""
    testing.save(path, text)
    testing.check(path, *(testing.random_feed(path, n=n) for n in (2, 7)))
    fixed = polyloom.compile(path, dims={"n": (5, 9)})
    assert "max" not in str(fixed.sdfg)


def test_a_counted_loop_swaps_values_and_stacks_rows(path):
    text = """(float[3] x, float[n] trips) => (y, z, rows) {
      count = Size(trips)
      twice = Add(x, x)
      y, z, rows = Loop(count, "", x, twice) <body = step (
          int64 i, bool go, float[3] a, float[3] b)
        => (bool more, float[3] c, float[3] d, float[3] row) {
          more = Identity(go)
          number = Cast<to = 1>(i)
          c = Add(b, number)
          d = Identity(a)
          row = Mul(a, x)
        }>
    }"""
    testing.save(path, text)
    testing.check(path, *(testing.random_feed(path, n=n) for n in (1, 4)))


def test_a_loop_ends_on_data(path):
    text = """(float x, bool start) => (y, rows)
    <int64 most = {6}, float limit = {20}> {
      y, rows = Loop(most, start, x) <body = step (int64 i, bool go, float a)
        => (bool more, float b, float row) {
          b = Add(a, a)
          more = Less(b, limit)
          row = Identity(a)
        }>
    }"""
    feeds = [
        {"x": np.array(x, np.float32), "start": np.array(start)}
        for x, start in [(3, True), (-1, True), (3, False)]
    ]
    testing.check(testing.save(path, text), *feeds)


def test_loops_nest_and_take_their_trips_from_an_input(path):
    text = """(float[3] x, int64 n) => (y) {
      y = Loop(n, "", x) <body = outer (int64 i, bool go, float[3] a)
        => (bool more, float[3] b) {
          more = Identity(go)
          b = Loop(i, "", a) <body = inner (int64 j, bool on, float[3] c)
            => (bool again, float[3] d) {
              again = Identity(on)
              element = Gather(x, j)
              d = Add(c, element)
            }>
        }>
    }"""
    feeds = [{"x": X, "n": np.array(n)} for n in (0, 4)]
    testing.check(testing.save(path, text), *feeds)


def test_a_loop_that_grows_a_value_is_unrolled(path):
    text = """(float[3] x, int64 n) => (y) <int64 three = {3}> {
      y = Loop(%s, "", x) <body = step (int64 i, bool go, float[?] a)
        => (bool more, float[?] b) {
          more = Identity(go)
          minus = Neg(a)
          b = Concat<axis = 0>(a, minus)
        }>
    }"""
    testing.check(testing.save(path, text % "three"))
    with pytest.raises(polyloom.UnsupportedError, match="changes its shape"):
        polyloom.compile(testing.save(path, text % "n"))


def test_a_scan_runs_backward_along_a_dynamic_axis(path):
    text = """(float[2] start, float[2,n] x) => (y, rows) {
      y, rows = Scan(start, x) <
        num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
        scan_output_axes = [1],
        body = step (float[2] a, float[2] column)
        => (float[2] b, float[2] row) {
          b = Sub(column, a)
          row = Mul(b, b)
        }>
    }"""
    testing.save(path, text)
    testing.check(path, *(testing.random_feed(path, n=n) for n in (1, 5)))


def test_functions_nest_and_pass_attributes_on(path):
    text = """(float[2,3] x) => (y, z) {
      y = our.Twice<slope = 0.5>(x)
      z = our.Leak(x)
    }
    <domain: "our", opset_import: ["": 18, "our": 1]>
    Twice<slope>(x) => (y) {
      z = our.Leak<rate: float = @slope>(x)
      y = our.Leak<rate: float = @slope>(z)
    }
    <domain: "our", opset_import: ["": 18]>
    Leak<rate: float = 0.25>(x) => (y) {
      y = LeakyRelu<alpha: float = @rate>(x)
    }"""
    testing.check(testing.save(path, text))


def test_a_function_may_not_call_itself(path):
    text = """(float[2] x) => (y) { y = our.Again(x) }
    <domain: "our", opset_import: ["our": 1]>
    Again(x) => (y) { y = our.Again(x) }"""
    with pytest.raises(polyloom.Error, match=r"'our\.Again' calls itself"):
        polyloom.compile(testing.save(path, text))


def test_a_function_may_not_have_a_graph_as_a_default(path):
    text = """(bool c) => (y) { y = our.Pick(c) }
    <domain: "our", opset_import: ["": 18, "our": 1]>
    Pick<way: graph = g () => (bool z) { z = our.Pick(c) }>(c) => (y) {
      y = If(c) <then_branch: graph = @way, else_branch: graph = @way>
    }"""
    message = testing.refusal(testing.save(path, text))
    assert "has a graph as its attribute 'way'" in message


@pytest.mark.parametrize("flag", ["-O0", "-O2"])
@pytest.mark.parametrize(
    "before, inside",
    [("", "item = Gather(x, i)"), ("item = Gather(x, at)", "")],
)
def test_a_failed_check_ends_a_loop(before, inside, flag, path):
    text = f"""(float[3] x, int64 at) => (y)
    <bool yes = {{1}}, float zero = {{0}}, float limit = {{5}}> {{
      {before}
      y = Loop("", yes, zero) <body = step (int64 i, bool go, float sum)
        => (bool more, float next) {{
          {inside}
          next = Add(sum, item)
          more = Less(next, limit)
        }}>
    }}"""
    testing.save(path, text)
    x, at, y = (path.with_name(name) for name in ("x.npy", "at.npy", "y.npz"))
    words = ["run", path, flag, "--input", x, "--input", at, "--output", y]
    np.save(x, np.array([2, 4, 0], np.float32))
    np.save(at, np.array(0))
    assert testing.command(*words).returncode == 0
    assert np.load(y)["y"] == 6
    np.save(x, np.zeros(3, np.float32))
    np.save(at, np.array(3))
    done = testing.command(*words)
    assert done.returncode == 1
    assert "an index is out of range" in done.stderr
