"""Tells a change from noise.

All is in logarithms, where a change is a difference, and where twice as fast
and twice as slow are equally far.
"""

import enum
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from scipy import special

_CONFIDENCE = 0.95
# The share of repetitions at each end that do not count, as in Yuen's test.
_TRIMMED = 0.2
# The stated noise is taken as knowledge worth this many degrees of freedom, so
# that one or two repetitions give a finite interval.
_PRIOR_FREEDOM = 8
# Fewer runs than this say nothing of how runs scatter.
_RUNS_FOR_SCATTER = 4
_DEVIATIONS_PER_MAD = 1.4826


class Verdict(enum.Enum):
    """In the order in which they deserve attention."""

    FAILS = "now failing"
    WORSE = "regressed"
    UNSURE = "too noisy to tell"
    BETTER = "improved"
    SAME = "unchanged"


@dataclass(frozen=True)
class Estimate:
    """The logarithm of a typical value."""

    center: float
    error: float  # Its standard error as observed; 0 if nothing was.
    count: int
    freedom: int

    @property
    def value(self) -> float:
        return math.exp(self.center)

    def variance(self, noise: float) -> float:
        """Repetitions are taken to scatter by at least ±`noise`, evenly."""
        return max(self.error**2, noise**2 / 3 / self.count)


@dataclass(frozen=True)
class Change:
    """From an old value to a new one, where less is better."""

    difference: float
    margin: float  # Half of the confidence interval.
    noise: float

    @property
    def ratio(self) -> float:
        return math.exp(self.difference)

    @property
    def interval(self) -> tuple[float, float]:
        width = math.exp(self.margin)
        return self.ratio / width, self.ratio * width

    @property
    def limit(self) -> float:
        """The largest difference that noise explains."""
        return max(self.margin + math.log1p(self.noise), self._drift)

    @property
    def verdict(self) -> Verdict:
        if abs(self.difference) > self.limit:
            return Verdict.WORSE if self.difference > 0 else Verdict.BETTER
        large = abs(self.difference) > self._drift
        return Verdict.UNSURE if large else Verdict.SAME

    @property
    def _drift(self) -> float:
        """Whole runs differ, however well each one repeats."""
        return math.log((1 + self.noise) / (1 - self.noise))


def of_values(values: Sequence[float]) -> Estimate:
    """Returns the trimmed mean, which a disturbed repetition does not move."""
    logs = sorted(map(math.log, values))
    count, cut = len(logs), int(_TRIMMED * len(logs))
    kept = logs[cut : count - cut]
    center, freedom = statistics.fmean(kept), len(kept) - 1
    if not freedom:
        return Estimate(center, 0, count, 0)
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    mean = statistics.fmean(winsorized)
    squares = sum((log - mean) ** 2 for log in winsorized)
    error = math.sqrt(squares / len(kept) / freedom)
    return Estimate(center, error, count, freedom)


def of_aggregates(typical: float, variation: float, count: int) -> Estimate:
    """`variation` is the standard deviation over the mean."""
    error = variation / math.sqrt(count)
    return Estimate(math.log(typical), error, count, count - 1)


def of_runs(runs: Sequence[Estimate]) -> Estimate:
    """Returns what to expect of the next run, with the scatter of these."""
    center = statistics.median(run.center for run in runs)
    error = statistics.median(run.error for run in runs) / math.sqrt(len(runs))
    if len(runs) >= _RUNS_FOR_SCATTER:
        scatter = statistics.median(abs(run.center - center) for run in runs)
        error = max(error, _DEVIATIONS_PER_MAD * scatter)
    count = sum(run.count for run in runs)
    return Estimate(center, error, count, sum(run.freedom for run in runs))


def _margin(variance: float, freedom: int) -> float:
    quantile = special.stdtrit(freedom + _PRIOR_FREEDOM, (1 + _CONFIDENCE) / 2)
    return float(quantile) * math.sqrt(variance)


def between(old: Estimate, new: Estimate, noise: float) -> Change:
    variance = old.variance(noise) + new.variance(noise)
    margin = _margin(variance, min(old.freedom, new.freedom))
    return Change(new.center - old.center, margin, noise)


def between_pairs(
    old: Sequence[float], new: Sequence[float], noise: float
) -> Change:
    """For values that were measured in turns, so that slow drift cancels."""
    ratios = of_values([b / a for a, b in zip(old, new, strict=True)])
    variance = ratios.variance(math.sqrt(2) * noise)
    return Change(ratios.center, _margin(variance, ratios.freedom), noise)
