"""Times seeded workloads beside their peers, and prints the worst first."""

import argparse
import contextlib
import itertools
import math
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence

from benchmarks import arguments
from benchmarks.history import results
from benchmarks.sweeping import rows, workload
from benchmarks.sweeping.pool import Pool
from benchmarks.sweeping.program import INTEGERS, LINEAR_TYPES, MODELS, PROGRAMS
from benchmarks.sweeping.workload import Workload

_COMMAND = "tools/bazel run //benchmarks:sweep --"
_THREADS = 2


def _workload(text: str) -> Workload:
    try:
        return Workload.parse(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="sweep", description=__doc__)
    add, positive = parser.add_argument, arguments.positive
    add(
        "workloads",
        nargs="*",
        type=_workload,
        help="rows to repeat, at any sizes, in place of a draw",
    )
    add("--seed", type=int, default=0)
    add("--count", type=positive, default=300, help="(default: %(default)s)")
    add(
        "--seconds",
        type=positive,
        default=math.inf,
        help="start no workload after this long",
    )
    for flag, known in (
        ("--families", workload.FAMILIES),
        ("--programs", list(PROGRAMS)),
        ("--types", [*LINEAR_TYPES, *INTEGERS]),
        ("--interfaces", [*MODELS, "cc"]),
    ):
        subset, help = arguments.subset_of(known), f"some of {', '.join(known)}"
        add(flag, type=subset, default=known, metavar="A,B", help=help)
    add("--threads", type=positive, default=_THREADS)
    add("--rounds", type=positive, default=5)
    add(
        "--check",
        action="store_true",
        help="compile and check, but do not time",
    )
    add(
        "--jobs",
        type=positive,
        default=min(4, len(os.sched_getaffinity(0))),
        help="workloads that compile at once (default: %(default)s)",
    )
    add(
        "--patience",
        type=positive,
        default=120,
        metavar="SECONDS",
        help="what compiling or timing one may take (default: %(default)s)",
    )
    add("--json", type=arguments.output, help="write Google Benchmark JSON")
    return parser


def _draw(options: argparse.Namespace) -> Iterator[Workload]:
    programs = [
        program
        for name, program in PROGRAMS.items()
        if name in options.programs and program.family in options.families
    ]
    drawn = workload.draw(
        options.seed, programs, options.types, options.interfaces
    )
    return itertools.islice(drawn, options.count)


def _within(
    seconds: float, workloads: Iterable[Workload]
) -> Iterator[Workload]:
    end = time.monotonic() + seconds
    return itertools.takewhile(lambda _: time.monotonic() < end, workloads)


def main(words: Sequence[str] | None = None) -> int:
    """Returns 1 if a workload has failed. Ctrl-C prints what there is."""
    parser = _parser()
    options = parser.parse_args(words)
    if not (workloads := options.workloads or list(_draw(options))):
        parser.error("no program has such a type and interface")
    rounds = 0 if options.check else options.rounds
    pool = Pool(options.jobs, options.threads, rounds, options.patience)
    finished = []
    run = pool.run(_within(options.seconds, workloads))
    with contextlib.suppress(KeyboardInterrupt), contextlib.closing(run):
        for row in run:
            finished.append(row)
            print(row.line(), file=sys.stderr, flush=True)

    threads = f" --threads={options.threads}" * (options.threads != _THREADS)
    print(*rows.report(finished, _COMMAND + threads), sep="\n")
    if options.json:
        file = results.new_file()
        for row in finished:
            file["benchmarks"] += row.benchmarks(options.threads)
        results.write(file, options.json)
    return int(any(row.failure for row in finished))


if __name__ == "__main__":
    sys.exit(main())
