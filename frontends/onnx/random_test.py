"""The random operators: their distributions, and their state."""

import numpy as np
import onnx

import polyloom
import polyloom.onnx
from frontends.onnx import testing

COUNT = 100_000
# Five standard errors of a mean of that many numbers with a deviation of 1.
ERROR = 5 / COUNT**0.5


def library(path, *flags):
    output = path.with_name(f"library{len(flags)}.so")
    done = testing.command("compile", path, "-o", output, *flags)
    assert done.returncode == 0, done.stderr
    return polyloom.load(output)


def test_distributions(path):
    text = f"""(float[n] p) => (uniform, normal, other, wide, coins) {{
      uniform = RandomUniformLike<low = -1.0, high = 3.0>(p)
      normal = RandomNormalLike<mean = 2.0, scale = 0.5>(p)
      other = RandomNormal<shape = [100, {COUNT // 100}]>()
      wide = RandomUniform<shape = [{COUNT}], dtype = 11>()
      coins = Bernoulli<dtype = 9>(p)
    }}"""
    chances = np.resize(np.float32([0, 1, 0.3, 0.3]), COUNT)
    results = library(testing.save(path, text))(chances)
    assert [x.dtype for x in results] == ["f4", "f4", "f4", "f8", bool]
    uniform, normal, other, wide, coins = results
    for x in (uniform + 1) / 4, wide:
        assert 0 <= x.min() < x.max() < 1
        assert abs(np.sort(x) - np.linspace(0, 1, COUNT)).max() < ERROR / 2
    standard = (normal - 2) / 0.5, other.ravel()
    for x in standard:
        assert abs(x.mean()) < ERROR
        assert abs(x.std() - 1) < ERROR
        assert abs((x < -1).mean() - 0.158655) < ERROR / 2
        assert abs((x[1:] * x[:-1]).mean()) < ERROR
    assert abs((standard[0] * standard[1]).mean()) < ERROR
    assert not coins[0::4].any()
    assert coins[1::4].all()
    assert abs(coins[2::4].mean() - 0.3) < ERROR


DRAW = "(float[8] x) => (y) { y = RandomUniformLike(x) }"
X = np.zeros(8, np.float32)


def test_the_state_holds_the_seed_and_counts_the_draws(path):
    program = library(testing.save(path, DRAW))
    state = program.state["random_state"]
    first, second = program(X), program(X)
    assert state.tolist() == [0, 2]
    assert not np.isin(first, second).any()
    state[1] = 0
    np.testing.assert_array_equal(program(X), first)
    state[0], state[1] = 7, 0
    assert not np.isin(program(X), [first, second]).any()
    plain = library(path, "-O0")
    np.testing.assert_array_equal([plain(X), plain(X)], [first, second])


def test_a_program_keeps_its_state_to_itself(path):
    program = polyloom.compile(testing.save(path, DRAW))
    assert not np.isin(program(x=X), program(X)).any()
    assert program.state["random_state"].tolist() == [0, 2]


def test_each_trip_of_a_loop_draws_anew(path):
    text = """(float[8] x) => (y) <int64 trips = {3}> {
      y = Loop(trips, "") <body = step (int64 i, bool go) => (bool go, row) {
        row = RandomUniformLike(x)
      }>
    }"""
    y = library(testing.save(path, text))(X)
    assert len(np.unique(y)) == 24


def test_the_backend_keeps_the_state(path):
    prepared = polyloom.onnx.Backend.prepare(
        onnx.load(testing.save(path, DRAW))
    )
    assert not np.isin(prepared.run(X).y, prepared.run(X).y).any()
