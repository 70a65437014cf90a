"""Compares two files of Google Benchmark JSON, or two commits.

The exit status is 1 if a benchmark has regressed beyond the noise or now
fails, 2 if the two cannot be compared, and else 0.
"""

import argparse
import collections
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks import arguments
from benchmarks.history import changes, commits, reading, renaming, units
from benchmarks.history.changes import Change, Verdict
from benchmarks.history.run import Measurement, Run

_HEADER = ("Benchmark", "Old", "New", "Change", "95% interval", "")


class _Incomparable(Exception):
    pass


@dataclass(frozen=True)
class _Row:
    name: str
    old: Measurement
    new: Measurement
    change: Change | None

    @property
    def verdict(self) -> Verdict | None:
        if self.change:
            return self.change.verdict
        return Verdict.FAILS if self.old.estimate and self.new.failed else None

    def cells(self) -> Sequence[str]:
        values = [
            units.quantity(side.estimate.value, side.unit)
            if side.estimate
            else ("error" if side.failed else "-")
            for side in (self.old, self.new)
        ]
        if self.change:
            figures = units.percent(self.change.ratio)
            verdict = self.change.verdict
            word = "" if verdict is Verdict.SAME else verdict.value
            details = figures, units.interval(self.change), word
        else:
            word = self.verdict.value if self.verdict else "not compared"
            details = "", "", f"{word}: {self.new.problem or self.old.problem}"
        return [_printable(x) for x in (self.name, *values, *details)]


def _printable(text: str) -> str:
    """A name in a file must not move the cursor or break a line."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="compare", description=__doc__)
    add = parser.add_argument
    add("old", help="a file, or with --commits a git revision")
    add("new")
    add("--metric", choices=("real_time", "cpu_time"), default="real_time")
    add("--across-cpus", action="store_true", help="allow different CPUs")
    arguments.add_judging(parser)
    add = parser.add_argument_group("two commits").add_argument
    add("--commits", action="store_true", help="build both, and run in turns")
    add("--target", default="//benchmarks:kernels", help="%(default)s")
    add("--rounds", type=arguments.positive, default=7)
    add(
        "--arg",
        action="append",
        default=[],
        help="for the target, as in --arg=--benchmark_filter=Matmul",
    )
    add("--bazel", default="tools/bazel", help="each checkout's %(default)s")
    return parser


def _runs(options: argparse.Namespace) -> list[Run]:
    names = options.old, options.new
    if options.commits:
        root = Path(os.environ.get("BUILD_WORKSPACE_DIRECTORY", ".")).absolute()
        suite = commits.Suite(root, options.target, options.arg, options.bazel)
        files = commits.interleave(suite, names, options.rounds)
    else:
        files = [reading.load(Path(name)) for name in names]
    return [
        reading.parse(file, Path(name), options.metric)
        for file, name in zip(files, names, strict=True)
    ]


def _warnings(old: Run, new: Run, options: argparse.Namespace) -> Iterator[str]:
    """Raises if the runs must not be compared at all."""
    for run in old, new:
        if not run.measurements:
            raise _Incomparable(f"{run.path} has no benchmarks")
    if conflict := old.machine.conflict(new.machine):
        fact = f"{old.path} and {new.path} are from different CPUs ({conflict})"
        if not options.across_cpus:
            raise _Incomparable(f"{fact}; --across-cpus compares them anyway")
        yield fact
    elif not options.commits and (doubt := old.machine.doubt(new.machine)):
        yield f"the results may be from different CPUs: {doubt}"
    for name in renaming.rename([old], options.renamed):
        yield f"{old.path} has no {name} to rename"


def _change(
    old: Measurement, new: Measurement, options: argparse.Namespace
) -> Change | None:
    if not old.estimate or not new.estimate:
        return None
    if options.commits and 0 < len(old.values) == len(new.values):
        return changes.between_pairs(old.values, new.values, options.noise)
    return changes.between(old.estimate, new.estimate, options.noise)


def _table(rows: Sequence[_Row]) -> Iterator[str]:
    order = [*Verdict, None]
    ranked = sorted(rows, key=lambda row: order.index(row.verdict))
    lines = [_HEADER, *(row.cells() for row in ranked)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for name, *figures, verdict in lines:
        cells = map(str.rjust, figures, widths[1:])
        yield "  ".join([name.ljust(widths[0]), *cells, verdict]).rstrip()


def _unmatched(old: Run, new: Run) -> Iterator[str]:
    gone = [name for name in old.measurements if name not in new.measurements]
    added = [name for name in new.measurements if name not in old.measurements]
    guesses = renaming.guess(gone, added)
    for name in gone:
        hint = ""
        if name in guesses:
            flag = shlex.join(["--renamed", name, guesses[name]])
            hint = f" (if it was renamed: {flag})"
        yield f"Only in {old.path}: {name}{hint}"
    for name in added:
        problem = new.measurements[name].problem
        yield f"Only in {new.path}: {name}" + f" ({problem})" * bool(problem)


def _compare(options: argparse.Namespace) -> bool:
    """Prints the comparison, and returns whether anything has regressed."""
    old, new = _runs(options)
    for warning in list(_warnings(old, new, options)):
        print(f"Warning: {_printable(warning)}")
    rows = [
        _Row(name, before, after, _change(before, after, options))
        for name, before in old.measurements.items()
        if (after := new.measurements.get(name))
    ]
    if rows:
        print(*_table(rows), "", sep="\n")
    for line in _unmatched(old, new):
        print(_printable(line))
    counts = collections.Counter(row.verdict for row in rows)
    summary = [f"{counts[v]} {v.value}" for v in Verdict if counts[v]]
    print(f"{', '.join(summary) or 'Nothing could be compared'}.")
    return bool(counts[Verdict.WORSE] or counts[Verdict.FAILS])


def main(words: Sequence[str] | None = None) -> int:
    try:
        return int(_compare(_parser().parse_args(words)))
    except (_Incomparable, commits.Failure, reading.Unreadable) as error:
        print(f"compare: {_printable(str(error))}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
