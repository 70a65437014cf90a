"""Times the C kernels under Polyloom and its peers, and prints a table."""

import argparse
import os
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import arguments, timing
from benchmarks.history import results
from benchmarks.nests import suite

_NATIVE = ("-O3", "-march=native")
# Where Polyloom may reorder reductions, each peer is also tried with these.
_REASSOCIATE = (
    "-fassociative-math",
    "-fno-signed-zeros",
    "-fno-trapping-math",
    "-fno-math-errno",
)
_VARIANTS: dict[str, list[tuple[str, ...]]] = {
    "relaxed": [_NATIVE, _NATIVE + _REASSOCIATE],
    "strict": [_NATIVE],
}
_POLLY_CLANG = "clang-22"
_POLLY = (
    "-mllvm=-polly",
    "-mllvm=-polly-parallel",
    "-mllvm=-polly-vectorizer=stripmine",
    "-mllvm=-polly-invariant-load-hoisting",
)
_OURS = "Polyloom"
_PEERS = {"gcc": "gcc", "polly": "Polly", "openblas": "OpenBLAS"}
# A peer's build that starts this much slower than its other is not run again.
_HOPELESS = 1.5


@dataclass(frozen=True)
class Build:
    """One way to compile the kernels."""

    contender: str
    cc: str
    flags: tuple[str, ...]
    libraries: tuple[str, ...] = ()


@dataclass
class Row:
    """The measurements of one kernel."""

    kernel: str
    compile_seconds: float = 0
    seconds: dict[str, list[float]] = field(default_factory=dict)
    failed: set[str] = field(default_factory=set)

    def speedup(self, peer: str) -> float | None:
        """The median of the rounds' ratios, in which slow drift cancels."""
        if peer not in self.seconds or _OURS not in self.seconds:
            return None
        return timing.speedup(self.seconds[_OURS], self.seconds[peer])

    def benchmarks(self, variant: str) -> list[results.Json]:
        """Returns our own figures, with the peers only as ratios."""
        name = f"nests/{self.kernel}{variant}"
        if _OURS in self.failed:
            return results.failed(name, "no build, or a wrong result")
        peers = {k: v for k, v in self.seconds.items() if k != _OURS}
        running = results.timed(name, self.seconds[_OURS], peers)
        return running + results.timed(
            f"compile/{name}", [self.compile_seconds]
        )


def _builds(peer: str, workshop: suite.Workshop, fp: str) -> list[Build]:
    """Raises Failure, which says what to install, if the peer is missing."""
    if peer == "OpenBLAS":
        root = os.environ["BUILD_WORKSPACE_DIRECTORY"]
        prefix = suite.call(f"{root}/tools/environment", "openblas").strip()
        library = f"{prefix}/lib/libopenblas.so", f"-Wl,-rpath,{prefix}/lib"
        flags = "-O2", "-DOPENBLAS", f"-I{prefix}/include"
        return [Build(peer, "gcc", flags, library)]
    variants = _VARIANTS[fp]
    if peer == "gcc":
        return [Build(peer, "gcc", v) for v in variants]
    try:
        workshop.compile(
            "probe", Path(os.devnull), "-xc", *_POLLY, cc=_POLLY_CLANG
        )
    except (OSError, suite.Failure) as error:
        advice = f"on Debian, `apt install {_POLLY_CLANG} libpolly-22-dev`"
        raise suite.Failure(advice) from error
    return [
        Build(peer, _POLLY_CLANG, v + _POLLY, ("-lgomp",)) for v in variants
    ]


def _measure(
    kernel: str, builds: Sequence[Build], workshop: suite.Workshop, rounds: int
) -> Row:
    """The first of `builds` gives the results that the others must match."""
    row = Row(kernel)
    expected = None
    seen: set[tuple[str, bytes]] = set()
    times: dict[str, dict[Path, list[float]]] = {}
    for index, build in enumerate(builds):
        source = suite.KERNELS[kernel]
        if "-DOPENBLAS" in build.flags and "OPENBLAS" not in source.read_text():
            continue
        try:
            start = time.perf_counter()
            name = f"{kernel}-{index}"
            if build.contender == _OURS:
                code = workshop.optimize(name, source, *build.flags)
                row.compile_seconds = time.perf_counter() - start
            else:
                code = workshop.compile(name, source, *build.flags, cc=build.cc)
            if (key := (build.contender, code.read_bytes())) in seen:
                continue
            seen.add(key)
            program = workshop.link(code, build.libraries)
            seconds, arrays = workshop.results(program)
            expected = expected or arrays
            suite.check(arrays, expected)
            times.setdefault(build.contender, {})[program] = [seconds]
        except suite.Failure as failure:
            if index == 0:
                raise
            print(f"{kernel}, {build.contender}: {failure}", file=sys.stderr)
            row.failed.add(build.contender)

    for programs in times.values():
        limit = _HOPELESS * min(programs.values())[0]
        for program in [p for p in programs if programs[p][0] > limit]:
            del programs[program]
    for _ in range(rounds - 1):
        for programs in times.values():
            for program, samples in programs.items():
                samples.append(workshop.run(program))
    for contender, programs in times.items():
        row.seconds[contender] = min(programs.values(), key=statistics.median)
    return row


def _print_row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def _time_cell(row: Row, contender: str) -> str:
    if contender in row.seconds:
        return f"{1000 * statistics.median(row.seconds[contender]):.2f}"
    return "failed" if contender in row.failed else ""


def _speedup_cell(rows: Sequence[Row], peer: str) -> str:
    """The geometric mean, and over how many kernels if not over all."""
    speedups = [s for row in rows if (s := row.speedup(peer))]
    if not speedups:
        return ""
    count = f" ({len(speedups)} kernels)" if len(speedups) < len(rows) else ""
    return f"{statistics.geometric_mean(speedups):.2f}{count}"


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="compare", description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(suite.KERNELS))
    parser.add_argument(
        "--peers",
        type=arguments.subset_of(_PEERS),
        default=",".join(_PEERS),
        help="gcc always runs, for its results (default: %(default)s)",
    )
    parser.add_argument(
        "--fp",
        choices=_VARIANTS,
        default="relaxed",
        help="whether all may reorder sums (default: %(default)s)",
    )
    positive = arguments.positive
    parser.add_argument("--rounds", type=positive, default=3)
    parser.add_argument("--threads", type=positive, default=2)
    parser.add_argument(
        "--shrink", type=positive, default=1, help="divides sizes"
    )
    parser.add_argument(
        "--json", type=arguments.output, help="write Google Benchmark JSON"
    )
    args = parser.parse_args()
    args.peers.append("gcc")
    if unknown := [name for name in args.names if name not in suite.KERNELS]:
        parser.error(f"{unknown[0]} is none of {', '.join(suite.KERNELS)}")
    return args


def _compare(args: argparse.Namespace, workshop: suite.Workshop) -> bool:
    """Returns whether Polyloom got every kernel right."""
    peers, builds = [], []
    for peer in (_PEERS[name] for name in _PEERS if name in args.peers):
        try:
            builds += _builds(peer, workshop, args.fp)
            peers.append(peer)
        except suite.Failure as failure:
            print(f"**{peer} is missing**: {failure}\n")
    builds.append(Build(_OURS, "gcc", _VARIANTS[args.fp][-1]))

    contenders = [_OURS, *peers]
    header = [f"{name}, ms" for name in contenders]
    header += [f"Over {peer}" for peer in peers] + ["Compile, s"]
    _print_row("Kernel", *header)
    _print_row("---", *["--:"] * len(header))
    rows = []
    for kernel in args.names or suite.KERNELS:
        rows.append(row := _measure(kernel, builds, workshop, args.rounds))
        _print_row(
            kernel,
            *(_time_cell(row, name) for name in contenders),
            *(_speedup_cell([row], peer) for peer in peers),
            f"{row.compile_seconds:.1f}" if row.compile_seconds else "",
        )
    means = [_speedup_cell(rows, peer) for peer in peers]
    _print_row("Geometric mean", *[""] * len(contenders), *means, "")
    if args.json:
        shrink = f"/shrink:{args.shrink}" if args.shrink > 1 else ""
        strict = "/fp:strict" if args.fp == "strict" else ""
        variant = f"{strict}{shrink}/threads:{args.threads}"
        file = results.new_file()
        file["benchmarks"] = [b for r in rows for b in r.benchmarks(variant)]
        results.write(file, args.json)
    return not any(_OURS in row.failed for row in rows)


def main() -> None:
    args = _parse_arguments()
    os.environ["POLYLOOM_RECIPES"] = "none"  # No tuning database.
    if shutil.which("gcc") is None:
        sys.exit("gcc is missing: on Debian, `apt install gcc`")
    with tempfile.TemporaryDirectory() as folder:
        workshop = suite.Workshop(
            Path(folder), "gcc", args.shrink, args.threads
        )
        if not _compare(args, workshop):
            sys.exit("Polyloom failed on some kernels")


if __name__ == "__main__":
    main()
