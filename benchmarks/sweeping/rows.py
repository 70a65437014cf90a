"""What was measured of each workload, as a table and for the dashboard."""

import dataclasses
import statistics
from collections.abc import Callable, Iterator, Sequence

from benchmarks import timing
from benchmarks.history import results
from benchmarks.sweeping.workload import Workload

# A cliff is a call that takes more than this long, at less than this speed-up.
_CLIFF_SECONDS = 50e-6
_CLIFF_SPEEDUP = 0.7
_MESSAGE_LENGTH = 300


@dataclasses.dataclass
class Row:
    workload: Workload
    peer: str = ""
    failure: str = ""
    skipped: str = ""
    ours: list[float] = dataclasses.field(default_factory=list)  # By round.
    theirs: list[float] = dataclasses.field(default_factory=list)

    @property
    def speedup(self) -> float:
        return timing.speedup(self.ours, self.theirs)

    @property
    def is_long(self) -> bool:
        return statistics.median(self.ours) > _CLIFF_SECONDS

    def benchmarks(self, threads: int) -> list[results.Json]:
        name = f"sweep/{self.workload}/threads:{threads}"
        if self.failure:
            return results.failed(name, self.failure)
        return results.timed(name, self.ours, {self.peer: self.theirs})

    def line(self, command: str = "") -> str:
        """`command` is what comes before the workload's name."""
        name = f"{command} {self.workload}".lstrip()
        if cause := self.failure or self.skipped:
            cause = " ".join(cause.split())[:_MESSAGE_LENGTH]
            verdict = "failed" if self.failure else "skipped"
            return f"{verdict:>8}{'':24}{name}\n{'':10}{cause}"
        if not self.ours:
            return f"{'right':>8}{'':24}{name}"
        ours, theirs = (
            f"{statistics.median(times) * 1e6:,.1f}"
            for times in (self.ours, self.theirs)
        )
        return f"{self.speedup:8.2f} {ours:>10} {theirs:>10}  {name}"


def _mean(rows: Sequence[Row]) -> str:
    mean = statistics.geometric_mean(row.speedup for row in rows)
    return f"{mean:.2f} ({len(rows)})"


def _means(rows: Sequence[Row], key: Callable[[Workload], str]) -> str:
    return ", ".join(
        f"{name} {_mean([row for row in rows if key(row.workload) == name])}"
        for name in sorted({key(row.workload) for row in rows})
    )


def report(rows: Sequence[Row], command: str) -> Iterator[str]:
    """Yields the lines of the table, worst first, and of its summary."""
    failed = [row for row in rows if row.failure]
    timed = sorted((row for row in rows if row.ours), key=lambda x: x.speedup)
    others = [row for row in rows if not (row.failure or row.ours)]
    yield f"{'Speed-up':>8} {'Ours, µs':>10} {'Peer, µs':>10}  Command"
    yield from (row.line(command) for row in [*failed, *timed, *others])
    skipped = sum(bool(row.skipped) for row in rows)
    yield f"\n{len(rows)} workloads: {len(failed)} failed, {skipped} skipped"
    if not timed:
        return
    yield f"Geometric mean (and rows): {_mean(timed)}"
    limit = f"{_CLIFF_SECONDS * 1e6:g} µs"
    if long := [row for row in timed if row.is_long]:
        yield f"  over {limit}: {_mean(long)}"
    yield f"  by family: {_means(timed, lambda x: x.program.family)}"
    yield f"  by type: {_means(timed, lambda x: x.type)}"
    yield f"  by interface: {_means(timed, lambda x: x.interface)}"
    cliffs = [row for row in long if row.speedup < _CLIFF_SPEEDUP]
    yield f"Over {limit} and below {_CLIFF_SPEEDUP}: {len(cliffs)}"
    yield from (row.line() for row in cliffs)
