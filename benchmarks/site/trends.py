"""A history folder as each benchmark's course on each machine."""

import datetime
import functools
import itertools
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.history import changes, reading, renaming
from benchmarks.history.changes import Change, Estimate, Verdict
from benchmarks.history.run import Measurement, Run

# A run is judged against this many before it. A lasting change so stands out
# for some runs, and then is the new normal.
WINDOW = 8
_UNDATED = datetime.datetime.min.replace(tzinfo=datetime.UTC)


@dataclass(frozen=True)
class Point:
    """One benchmark in one run."""

    position: int  # Among the machine's runs.
    run: Run
    measurement: Measurement
    expected: Estimate | None
    change: Change | None

    @property
    def verdict(self) -> Verdict | None:
        if self.change:
            return self.change.verdict
        fails = self.expected and self.measurement.failed
        return Verdict.FAILS if fails else None


@dataclass
class Trend:
    name: str
    points: list[Point] = field(default_factory=list)

    @property
    def last(self) -> Point:
        return self.points[-1]

    @property
    def suite(self) -> str:
        return self.name.partition("/")[0]

    @property
    def since(self) -> Run:
        """The first of the latest runs that all have the last one's verdict."""
        alike = itertools.takewhile(
            lambda point: point.verdict is self.last.verdict,
            reversed(self.points),
        )
        return list(alike)[-1].run

    def add(self, position: int, run: Run, noise: float) -> None:
        estimates = [e for p in self.points if (e := p.measurement.estimate)]
        expected = changes.of_runs(estimates[-WINDOW:]) if estimates else None
        measurement, change = run.measurements[self.name], None
        if expected and measurement.estimate:
            change = changes.between(expected, measurement.estimate, noise)
        self.points.append(Point(position, run, measurement, expected, change))


@dataclass(frozen=True)
class Standing:
    """The benchmarks of one suite that have peers, in their latest run."""

    suite: str
    run: Run
    speedups: dict[str, dict[str, float]]  # By benchmark, then by peer.

    @property
    def peers(self) -> list[str]:
        return list(dict.fromkeys(itertools.chain(*self.speedups.values())))

    def against(self, peer: str) -> list[float]:
        return [row[peer] for row in self.speedups.values() if peer in row]

    def mean(self, peer: str) -> float:
        return statistics.geometric_mean(self.against(peer))


class Timeline:
    """The runs of one machine, oldest first. There is at least one."""

    def __init__(self, runs: Sequence[Run], noise: float) -> None:
        self.runs = runs
        self.latest = runs[-1]
        by_name: dict[str, Trend] = {}
        for position, run in enumerate(runs):
            for name in run.measurements:
                by_name.setdefault(name, Trend(name)).add(position, run, noise)
        self.trends = [by_name[name] for name in sorted(by_name, key=_natural)]
        self.current = [t for t in self.trends if t.last.run is self.latest]
        self.absent = [t for t in self.trends if t.last.run is not self.latest]

    def having(self, *verdicts: Verdict | None) -> list[Trend]:
        """Returns such benchmarks of the latest run, largest change first."""

        def size(trend: Trend) -> float:
            change = trend.last.change
            return abs(change.difference) if change else float("inf")

        found = [t for t in self.current if t.last.verdict in verdicts]
        return sorted(found, key=size, reverse=True)

    def successor(self, trend: Trend) -> str | None:
        """Guesses an absent benchmark's new name."""
        new = [
            other.name
            for other in self.trends
            if other.points[0].position == trend.last.position + 1
        ]
        return renaming.guess([trend.name], new).get(trend.name)

    @functools.cached_property
    def doubt(self) -> str | None:
        """Why the runs may be from different CPUs after all."""
        last = self.latest.machine
        doubts = (run.machine.doubt(last) for run in self.runs[:-1])
        return next(filter(None, doubts), None)

    @functools.cached_property
    def standings(self) -> list[Standing]:
        found: dict[str, Standing] = {}
        for run in reversed(self.runs):
            for name, measurement in run.measurements.items():
                if measurement.speedups:
                    suite = name.partition("/")[0]
                    standing = found.setdefault(suite, Standing(suite, run, {}))
                    if standing.run is run:
                        standing.speedups[name] = measurement.speedups
        return sorted(found.values(), key=lambda s: s.suite != "models")

    @property
    def profiled(self) -> Run | None:
        return next((run for run in reversed(self.runs) if run.profiles), None)


def _natural(name: str) -> list[tuple[str, int]]:
    """A key by which run2 comes before run10."""
    parts = re.findall(r"([^0-9]*)([0-9]{0,18})", name)
    return [(text, int(digits or 0)) for text, digits in parts]


def read_folder(folder: Path) -> tuple[list[Run], list[str]]:
    """Returns the runs, oldest first, and why other files are left out."""
    runs, problems = [], []
    for path in sorted(folder.iterdir(), key=lambda path: _natural(path.name)):
        if path.suffix.lower() != ".json" or path.name.startswith("."):
            continue
        try:
            if not (run := reading.read(path)).measurements:
                raise reading.Unreadable(f"{path} has no benchmarks")
            runs.append(run)
        except reading.Unreadable as error:
            problems.append(str(error).replace(str(path), path.name, 1))
    return sorted(runs, key=lambda run: run.date or _UNDATED), problems


def timelines(runs: Sequence[Run], noise: float) -> list[Timeline]:
    """Keeps CPUs apart. That of the latest run comes first."""
    by_machine: dict[object, list[Run]] = {}
    for run in reversed(runs):
        key = run.machine.cpu, run.machine.cores, run.machine.caches
        by_machine.setdefault(key, []).append(run)
    return [Timeline(each[::-1], noise) for each in by_machine.values()]
