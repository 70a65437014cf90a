import random

import pytest

from benchmarks.history import changes, units
from benchmarks.history.changes import Verdict

NOISE = 0.05
TRIALS = 1000


def even(rng):
    return 1 + rng.uniform(-NOISE, NOISE)


def normal(rng):
    return rng.gauss(1, NOISE)


def wild(rng):
    return rng.lognormvariate(0, 0.3)


def verdict(old, new):
    estimates = changes.of_values(old), changes.of_values(new)
    return changes.between(*estimates, NOISE).verdict


def share_flagged(noise, count, factor):
    rng = random.Random(count)
    verdicts = [
        verdict(
            [noise(rng) for _ in range(count)],
            [factor * noise(rng) for _ in range(count)],
        )
        for _ in range(TRIALS)
    ]
    return verdicts.count(Verdict.WORSE) / TRIALS


@pytest.mark.parametrize("count", [1, 2, 3, 5, 10, 30])
def test_noise_within_five_percent_passes_and_thirty_is_flagged(count):
    assert share_flagged(even, count, 1) == 0
    assert share_flagged(even, count, 1.3) == 1


@pytest.mark.parametrize(
    "count, errors", [(1, 0.06), (2, 0.08), (3, 0.02), (5, 0.01), (10, 0)]
)
def test_the_same_with_a_standard_deviation_of_five_percent(count, errors):
    assert share_flagged(normal, count, 1) <= errors / 2
    assert share_flagged(normal, count, 1.3) >= 1 - errors


@pytest.mark.parametrize("count", [3, 5, 10])
def test_a_very_noisy_benchmark_is_rarely_called_a_regression(count):
    assert share_flagged(wild, count, 1) < 0.05


def test_steady_runs_may_still_be_five_percent_off_each():
    assert verdict([0.951] * 50, [1.049] * 50) is Verdict.SAME
    assert verdict([1] * 50, [1.12] * 50) is Verdict.WORSE
    assert verdict([1.12] * 50, [1] * 50) is Verdict.BETTER


def test_a_disturbed_repetition_neither_makes_nor_hides_a_regression():
    assert verdict([1] * 5, [1, 1, 9, 1, 1]) is Verdict.SAME
    assert verdict([1, 1, 9, 1, 1], [1.3] * 5) is Verdict.WORSE


def test_a_large_change_within_the_scatter_is_not_called_unchanged():
    assert verdict([1, 2, 3], [1.3, 2.6, 3.9]) is Verdict.UNSURE


def test_pairs_cancel_the_drift_that_hides_a_regression():
    old = [1, 2, 3]
    change = changes.between_pairs(old, [1.3 * x for x in old], NOISE)
    assert change.verdict is Verdict.WORSE
    assert change.ratio == pytest.approx(1.3)


def test_the_interval_holds_the_true_change_19_times_in_20():
    rng = random.Random(0)

    def sample(factor):
        return changes.of_values([factor * wild(rng) for _ in range(20)])

    intervals = [
        changes.between(sample(1), sample(1.3), NOISE).interval
        for _ in range(TRIALS)
    ]
    held = sum(low < 1.3 < high for low, high in intervals) / TRIALS
    assert held == pytest.approx(0.95, abs=0.025)


def test_runs_that_scatter_widen_what_is_expected():
    def judge(history):
        runs = [changes.of_values([value] * 5) for value in history]
        new = changes.of_values([1.25] * 5)
        return changes.between(changes.of_runs(runs), new, NOISE).verdict

    assert judge([1, 1.01, 0.99, 1, 3, 1]) is Verdict.WORSE
    assert judge([0.8, 1.2, 0.85, 1.15, 1, 1]) is Verdict.UNSURE


@pytest.mark.parametrize(
    "value, unit, text",
    [
        (0.012345, "s", "12.3 ms"),
        (0.9999, "s", "1.00 s"),
        (4e-10, "s", "0.40 ns"),
        (123456789, "B", "123 MB"),
    ],
)
def test_quantities_have_three_digits(value, unit, text):
    assert units.quantity(value, unit) == text
