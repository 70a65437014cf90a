"""Compares random tensor programs with eager PyTorch."""

import argparse
import collections
import contextlib
import dataclasses
import functools
import itertools
import multiprocessing
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path
from signal import alarm
from typing import Any

import torch

import polyloom
from polyloom import _arrays
from polyloom._options import FloatMode
from tests.cuda.emulator import testing as emulator
from tests.fuzz import cpus, layers, tensor_steps
from tests.fuzz.shrink import shrink
from tests.fuzz.tensor_draft import BATCH
from tests.fuzz.tensor_program import Program, join

WAYS = ("interpreter", "openmp", "cuda")
_THREADS = (1, 2, 3, 16)
_SECONDS = 600

# Takes the inputs, changes them as the program does, and gives the outputs.
_Runner = Callable[[list[torch.Tensor]], Sequence[torch.Tensor]]


class Function(torch.nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, inputs: list[torch.Tensor]) -> Any:
        return self.function(*inputs)


class _UnexportedError(Exception):
    pass


def export(program: Program) -> tuple[Any, Sequence[int]]:
    """Also returns the sizes of n that the export holds for."""
    model, inputs = program.load()
    dynamic = None
    if len(program.sizes) > 1:
        # Some choices depend on whether a size has a bound.
        most = max(program.sizes) if program.seed // BATCH % 3 else None
        n = torch.export.Dim("n", min=min(2, *program.sizes), max=most)
        dynamic = [
            {axis: n for axis, size in enumerate(x.shape or ()) if size == "n"}
            for x in program.inputs
        ]
    try:
        example = list(inputs(program.sizes[0]))
        exported = torch.export.export(
            Function(model), (example,), dynamic_shapes=dynamic and (dynamic,)
        )
    except Exception as error:
        if not dynamic:
            raise _UnexportedError from error
        # The program may take other paths for other sizes.
        return export(dataclasses.replace(program, sizes=program.sizes[:1]))
    return exported, program.sizes


def _exported_sizes(program: Program) -> tuple[int, ...]:
    if len(program.sizes) > 1:
        with contextlib.suppress(_UnexportedError):
            return tuple(export(program)[1])
    return (program.sizes[0],)


def _interpret(graph: Any, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
    outputs, changed = (
        [
            _arrays.torch_family().from_bytes(x.to_bytes(), x.shape, x.dtype)
            for x in arrays
        ]
        for arrays in graph._core.interpret(list(map(_arrays.to_core, inputs)))
    )
    inputs[:] = changed
    return outputs


def _runners(
    exported: Any, ways: Sequence[str], batch: int
) -> Iterator[tuple[str, _Runner]]:
    cpu = cpus.in_turn(batch)
    fp: FloatMode = "strict" if batch % 7 == 6 else "relaxed"
    compiled = polyloom.compile(exported, cpu=cpu, fp=fp)
    if "interpreter" in ways:
        yield "interpreter", functools.partial(_interpret, compiled.sdfg)
    for compiled.threads in _THREADS if "openmp" in ways else ():
        yield f"openmp on {compiled.threads} threads, {cpu}, {fp}", compiled
    if "cuda" in ways:
        emulator.load()
        yield "cuda", polyloom.compile(exported, target="cuda")


def _difference(actual: Any, expected: Any, allowed: float) -> str | None:
    if actual.dtype == expected.dtype and torch.equal(actual, expected):
        return None  # Much sooner.
    try:
        torch.testing.assert_close(actual, expected, rtol=0, atol=allowed)
    except AssertionError as error:
        return " ".join(str(error).split())
    return None


def _first_difference(program: Program, ways: Sequence[str]) -> str | None:
    model, inputs = program.load()
    exported, sizes = export(program)
    names = [*program.outputs, *(x.name for x in program.inputs)]
    given = {n: inputs(n) for n in sizes}
    expected = {}
    for n in sizes:
        theirs = [x.clone() for x in given[n]]
        expected[n] = [*model(*theirs), *theirs]
    for label, run in _runners(exported, ways, program.seed // BATCH):
        for n in sizes:
            ours = [x.clone() for x in given[n]]
            actual = [*run(ours), *ours]
            for name, a, b in zip(names, actual, expected[n], strict=True):
                if text := _difference(a, b, program.outputs.get(name, 0)):
                    return f"{label}, n = {n}, {name}: {text}"
    return None


def _fault(program: Program, ways: Sequence[str]) -> str | None:
    """Starts with the kind of fault, and a colon."""
    alarm(_SECONDS)
    torch.set_num_threads(1)
    try:
        difference = _first_difference(program, ways)
    except _UnexportedError as error:
        return f"unexported: {error.__cause__}"
    except polyloom.Error as error:
        return f"refused: {error}"
    finally:
        alarm(0)
    return difference and f"wrong: {difference}"


class Fuzzer:
    """Runs programs in a child process, which a crash may end."""

    def __init__(self, ways: Sequence[str] = WAYS) -> None:
        self._ways = ways
        self._child = self._new_child()

    @staticmethod
    def _new_child() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))

    def fault(self, program: Program) -> str | None:
        try:
            return self._child.submit(_fault, program, self._ways).result()
        except BrokenExecutor:
            self._child = self._new_child()
            return "crash: the compiler or the program crashes or hangs"

    def failures(
        self, seeds: range, is_large: bool = False
    ) -> Iterator[tuple[Program, str]]:
        """Yields each program that fails, made small, and its fault."""
        generate = layers.generate if is_large else tensor_steps.generate
        for _, batch in itertools.groupby(seeds, lambda seed: seed // BATCH):
            alike = collections.defaultdict(list)
            for program in map(generate, batch):
                sizes = self._child.submit(_exported_sizes, program).result()
                alike[sizes].append(dataclasses.replace(program, sizes=sizes))
            for programs in alike.values():
                # Much of a small library's cost is the same for any program.
                # A twin shares kernels, but must not share weights.
                twins = [x for x in programs if x.seed % 4 == 0]
                whole = join(programs + twins)
                if self.fault(whole):
                    alone = list(self._failures(programs))
                    yield from alone or self._failures([whole])

    def _failures(
        self, programs: Sequence[Program]
    ) -> Iterator[tuple[Program, str]]:
        for program in programs:
            if not (first := self.fault(program)):
                continue
            if _kind(first) != "unexported":
                fails = functools.partial(self._fails_as, _kind(first))
                program = shrink(program, Program.smaller, fails)
            yield program, self.fault(program) or first

    def _fails_as(self, kind: str, program: Program) -> bool:
        return _kind(self.fault(program) or "") == kind


def _kind(fault: str) -> str:
    return fault.partition(":")[0]


def report(program: Program, fault: str) -> str:
    """A Python file that has the program."""
    heading = f"Seed {program.seed}: {fault}"
    return re.sub(r"(?m)^", "# ", heading) + "\n" + program.source()


def main() -> None:
    parser = argparse.ArgumentParser(prog="tensors", description=__doc__)
    add = parser.add_argument
    add("--count", type=int, default=200)
    add("--seed", type=int, default=0, help="of the first program")
    add("--keep", type=Path, default="tensor-failures", help="failures go here")
    add("--large", action="store_true", help="draw a few large layers")
    add("--ways", nargs="+", choices=WAYS, help="for --large, openmp alone")
    args = parser.parse_args()
    os.environ["POLYLOOM_CACHE_MEGABYTES"] = "0"
    counts: collections.Counter[str] = collections.Counter()
    seeds = range(args.seed, args.seed + args.count)
    fuzzer = Fuzzer(args.ways or (["openmp"] if args.large else WAYS))
    for program, problem in fuzzer.failures(seeds, args.large):
        counts[_kind(problem)] += 1
        args.keep.mkdir(parents=True, exist_ok=True)
        path = args.keep / f"program{program.seed}.py"
        path.write_text(report(program, problem))
        print(path, problem.splitlines()[0], flush=True)
    unexported = counts.pop("unexported", 0)
    print(
        f"{counts.total()} of {args.count} programs failed; "
        f"PyTorch could not export {unexported}"
    )
    sys.exit(counts.total() > 0)


if __name__ == "__main__":
    main()
