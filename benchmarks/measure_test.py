import pytest
import torch

from benchmarks import measure, timing


def test_relative_error_compares_norms():
    expected = torch.tensor([3.0, 4.0])
    error = measure.relative_error(torch.tensor([3.0, 4.5]), expected)
    assert error == pytest.approx(0.1)


def test_speedup_ignores_drift_and_one_disturbed_round():
    assert timing.speedup([1, 2, 40, 8, 16], [2, 4, 8, 16, 32]) == 2


def test_contenders_take_turns():
    order = []
    calls = {name: lambda name=name: order.append(name) for name in "ab"}
    times = timing.interleave(calls, rounds=2, block=0, pause=0)
    assert "".join(order) == "abab"
    assert [len(times[name]) for name in "ab"] == [2, 2]
