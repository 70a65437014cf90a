"""What was measured of one workload, and its form in a results file."""

import dataclasses
import statistics
from typing import Any, Self

from benchmarks import timing
from benchmarks.history import results

OURS = "Polyloom"
FROM_ONNX = "Polyloom from ONNX"
SERIAL = "Polyloom on 1 thread"
EAGER = "Eager"
INDUCTOR = "Inductor"
ONNX_RUNTIME = "ONNX Runtime"
OPENVINO = "OpenVINO"
DOCC = "docc"
COPY = "Plain copy"
READ = "Plain read"

OWN = (OURS, FROM_ONNX, SERIAL)
PEERS = (EAGER, INDUCTOR, ONNX_RUNTIME, OPENVINO, DOCC, COPY, READ)
TOLERANCE = 1e-4
_ERROR_OVER_PEER = 1.2


@dataclasses.dataclass
class Entry:
    """One variant of a contender."""

    variant: str
    error: float | None = None
    compile_seconds: float | None = None
    peak_bytes: int | None = None
    seconds: list[float] = dataclasses.field(default_factory=list)  # By round.

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


@dataclasses.dataclass
class Comparison:
    """Each contender's fastest variant, or why it has none."""

    workload: str
    kind: str
    batch: int
    threads: int
    bytes_read: int | None = None
    precision: str = "float32"
    entries: dict[str, Entry] = dataclasses.field(default_factory=dict)
    failures: dict[str, str] = dataclasses.field(default_factory=dict)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        entries = {k: Entry(**v) for k, v in fields["entries"].items()}
        return cls(**fields | {"entries": entries})

    def speedup(self, other: str, ours: str = OURS) -> float | None:
        if ours not in self.entries or other not in self.entries:
            return None
        return timing.speedup(
            self.entries[ours].seconds, self.entries[other].seconds
        )

    def fault(self, contender: str) -> str | None:
        """Says why one of our own contenders has no result that counts."""
        entry = self.entries.get(contender)
        most = self._allowed_error()
        if entry and entry.error is not None and not entry.error <= most:
            return f"its error of {entry.error:.1e} is above {most:.2g}"
        return None if entry else self.failures.get(contender)

    def _allowed_error(self) -> float:
        """Where all round, it is about that of the least exact peer."""
        if self.precision == "float32":
            return TOLERANCE
        errors = (self.entries[x].error for x in PEERS if x in self.entries)
        return _ERROR_OVER_PEER * max(filter(None, errors), default=1)

    def benchmarks(self) -> list[results.Json]:
        """Returns our own figures, with the peers only as ratios."""
        batch = "" if self.kind == "operators" else f"/batch:{self.batch}"
        name = f"{self.workload}{batch}/threads:{self.threads}"
        if self.precision != "float32":
            name += f"/{self.precision}"
        rows = []
        for ours, suite in (OURS, self.kind), (FROM_ONNX, "onnx"):
            if fault := self.fault(ours):
                rows += results.failed(f"{suite}/{name}", fault)
            elif entry := self.entries.get(ours):
                peers = {
                    peer: self.entries[peer].seconds
                    for peer in PEERS
                    if peer in self.entries
                }
                rows += results.timed(
                    f"{suite}/{name}", entry.seconds, peers, entry.peak_bytes
                )
                rows += self._compile_time(f"compile/{suite}/{name}", ours)
        return rows

    def _compile_time(self, name: str, ours: str) -> list[results.Json]:
        times = {
            contender: [entry.compile_seconds]
            for contender, entry in self.entries.items()
            if entry.compile_seconds
        }
        peers = {peer: times[peer] for peer in PEERS if peer in times}
        return results.timed(name, times[ours], peers if ours == OURS else {})
