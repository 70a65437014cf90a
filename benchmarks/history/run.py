"""What a results file says."""

import datetime
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.history.changes import Estimate

# Clocks are measured, and scale with the load.
_CLOCK_TOLERANCE = 1.1


@dataclass(frozen=True)
class Machine:
    """Any part may be unknown. Google Benchmark itself names no CPU."""

    cpu: str = ""
    cores: int = 0
    caches: str = ""
    host: str = ""
    megahertz: float = 0

    def __str__(self) -> str:
        cores = f"{self.cores} core{'s' * (self.cores > 1)}" * (self.cores > 0)
        parts = (
            (self.cpu, cores) if self.cpu else (self.host, cores, self.caches)
        )
        return ", ".join(filter(None, parts)) or "an unknown machine"

    def conflict(self, other: "Machine") -> str | None:
        """Says what shows the two to be different CPUs, if anything does."""
        for part in "cpu", "cores", "caches":
            ours, theirs = getattr(self, part), getattr(other, part)
            if ours and theirs and ours != theirs:
                return f"{part}: {ours} against {theirs}"
        return None

    def doubt(self, other: "Machine") -> str | None:
        """Says why two without a conflict may yet be different CPUs."""
        if self.cpu and other.cpu:
            return None
        if self.host and other.host and self.host != other.host:
            return f"the hosts are {self.host} and {other.host}"
        slow, fast = sorted((self.megahertz, other.megahertz))
        if slow and fast > _CLOCK_TOLERANCE * slow:
            return f"the clocks are {slow:.0f} and {fast:.0f} MHz"
        if (self.host and other.host) or (self.caches and other.caches):
            return None
        return "a file does not say which it is from"


@dataclass
class Measurement:
    """One figure of one benchmark. It has an estimate, or else a problem."""

    unit: str  # "s" or "B".
    estimate: Estimate | None = None
    values: list[float] = field(default_factory=list)  # Aggregates have none.
    problem: str = ""
    failed: bool = False  # As opposed to skipped.
    speedups: dict[str, float] = field(default_factory=dict)  # By peer.


@dataclass(frozen=True)
class Kernel:
    name: str
    seconds: float
    flops: float
    bytes: float
    limit_seconds: float


@dataclass(frozen=True)
class Profile:
    """From `polyloom bench --profile`."""

    model: str
    flops_per_second: float
    bytes_per_second: float
    kernels: list[Kernel]


@dataclass
class Run:
    path: Path
    machine: Machine
    date: datetime.datetime | None
    commit: str
    subject: str
    modified: bool  # Whether the checkout had uncommitted changes.
    measurements: dict[str, Measurement]
    profiles: list[Profile]

    @property
    def label(self) -> str:
        if not self.commit:
            return self.path.stem
        return self.commit[:7] + "+" * self.modified
