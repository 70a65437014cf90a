"""Results at the edges of their types."""

import numpy as np
import onnx
import pytest

import polyloom
from frontends.onnx import testing
from polyloom.onnx import Backend


def run(op, *inputs, **attributes):
    names = [f"x{i}" for i in range(len(inputs))]
    node = onnx.helper.make_node(op, names, ["y"], **attributes)
    return Backend.run_node(node, inputs)[0]


@pytest.mark.parametrize("op", ["Div", "Mod", "Mod<fmod = 1>"])
@pytest.mark.parametrize("dtype", ["int32", "uint8"])
def test_an_integer_divided_by_zero_fails_the_call(op, dtype, path):
    text = f"({dtype}[n,1] a, {dtype}[2] b) => (y) {{ y = {op}(a, b) }}"
    feed = {"a": np.array([[7]], dtype), "b": np.array([2, 3], dtype)}
    program = testing.check(testing.save(path, text), feed, dims={"n": (0, 9)})
    zero = np.array([2, 0], dtype)
    with pytest.raises(polyloom.Error, match=r"'y'.*divided by zero"):
        program(feed["a"], zero)
    assert program(feed["a"][:0], zero).shape == (0, 2)


@pytest.mark.parametrize("operands", ["x, some", "x, zero", "some, some"])
def test_so_does_a_constant_zero(operands, path):
    text = f"""(int64[2] x) => (y)
    <int64[2] some = {{1, 0}}, int64 zero = {{0}}> {{
      y = Div({operands})
    }}"""
    program = polyloom.compile(testing.save(path, text))
    with pytest.raises(polyloom.Error, match="divided by zero"):
        program(np.array([4, 5]))


def test_so_does_a_size_of_zero(path):
    text = """(float[n] x) => (y) <int64 six = {6}> {
      size = Size(x)
      y = Div(six, size)
    }"""
    program = polyloom.compile(testing.save(path, text), dims={"n": (0, 9)})
    assert program(np.zeros(3, np.float32)) == 2
    with pytest.raises(polyloom.Error, match="divided by zero"):
        program(np.zeros(0, np.float32))


def test_a_division_that_does_not_run_is_no_error(path):
    text = """(int64 a, int64 b) => (y) {
      divides = Cast<to = 9>(b)
      y = If(divides) <
        then_branch = g () => (int64 q) { q = Div(a, b) },
        else_branch = h () => (int64 r) { r = Identity(a) }>
    }"""
    feeds = [{"a": np.array(7), "b": np.array(b)} for b in (2, 0)]
    testing.check(testing.save(path, text), *feeds)


def test_a_remainder_of_zero_has_the_sign_of_the_divisor():
    y = run("Mod", np.float32([0, -0.0, 4, -4]), np.float32([-2, 2, -2, 2]))
    assert y.tobytes() == np.float32([-0.0, 0, -0.0, 0]).tobytes()


@pytest.mark.parametrize("dtype", ["int8", "int64", "uint64"])
def test_a_scattered_mean_of_integers_is_exact(dtype):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    groups = [
        [most, most, most - 1],
        [least, least + 1, least],
        [least, most, 0],
    ]
    all_values = np.array(groups, dtype).T
    indices = np.zeros((2, 3), np.int64)
    y = run(
        "ScatterElements",
        all_values[:1],
        indices,
        all_values[1:],
        reduction="mean",
    )
    assert y.tolist() == [[sum(group) // 3 for group in groups]]


def test_a_point_without_coordinates_is_all_of_the_data():
    x, updates = np.float32([1, 2]), np.float32([[3, 4], [5, 6]])
    points = np.zeros((2, 0), np.int32)
    y = run("ScatterND", x, points, updates, reduction="add")
    assert y.tolist() == [9, 12]


def test_a_cast_to_halves_rounds_a_softmax(path):
    text = """(float[3] x) => (y) {
      p = Softmax(x)
      half = Cast<to = 10>(p)
      rounded = Cast<to = 1>(half)
      y = Relu(rounded)
    }"""
    y = polyloom.compile(testing.save(path, text))(np.zeros(3, np.float32))
    assert y.tolist() == [float(np.float16(1 / 3))] * 3
