"""Compares random C and C++ nests, optimized by Polyloom, with `$CC -O0`."""

import argparse
import ctypes
import itertools
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from tests.cuda.emulator import testing as emulator
from tests.fuzz import cpus, families, interpreted
from tests.fuzz.nest import PARAMETERS, Nest, Sizes, count_remarks
from tests.fuzz.shrink import shrink
from tools import runfiles

# So many seeds in a row are compiled together, and for the same CPU.
_BATCH = 50
_SECONDS_A_NEST = 60
_THREADS = (1, 2, 3, 16)
# Elements before and after each array, so that a stray write shows.
_MARGIN = 64
_DTYPES = {
    "double": "f8",
    "float": "f4",
    "int": "i4",
    "unsigned": "u4",
    "unsigned char": "u1",
    "unsigned long": "u8",
}

_Array = npt.NDArray[Any]


class _BuildError(Exception):
    pass


def _call(
    seconds: int, *command: str | Path, env: dict[str, str] | None = None
) -> str:
    """Returns the command's standard error."""
    name = Path(command[0]).name
    try:
        result = subprocess.run(
            command, capture_output=True, text=True, timeout=seconds, env=env
        )
    except subprocess.TimeoutExpired as error:
        raise _BuildError(f"{name} takes over {seconds} s") from error
    if result.returncode != 0:
        errors = result.stderr[:2000]
        raise _BuildError(f"{name}: status {result.returncode}\n{errors}")
    return result.stderr


def _arrays_after(
    nest: Nest, library: Path, sizes: Sizes, before: Sequence[_Array]
) -> list[_Array]:
    arrays = [array.copy() for array in before]
    if library.is_dir():
        graph = library / f"{nest.name}.sdfg.json"
        interpreted.call(nest, graph, sizes, [a[_MARGIN:] for a in arrays])
        return arrays
    ctypes.CDLL(str(library))[nest.name](
        *(sizes[name] for name in PARAMETERS),
        *(ctypes.c_void_p(a[_MARGIN:].ctypes.data) for a in arrays),
    )
    return arrays


def _thread_counts(library: Path) -> Iterator[int]:
    """Sets each in turn. A library without OpenMP has just one."""
    code = None if library.is_dir() else ctypes.CDLL(str(library))
    set_threads = getattr(code, "omp_set_num_threads", None)
    if set_threads is None:
        yield 1
        return
    for threads in _THREADS:
        set_threads(threads)
        yield threads


def difference(nest: Nest, fast: Path, plain: Path) -> str | None:
    """Calls the nest in both libraries, and describes the first difference.

    For the interpreter, `fast` is a folder of graphs.
    """
    signal.alarm(_SECONDS_A_NEST)
    values = nest.values
    random = np.random.default_rng(nest.seed)
    for sizes in nest.sizes:
        counts = [nest.count(a, sizes) + 2 * _MARGIN for a in nest.arrays]
        before = [
            (
                nest.unit * random.integers(values.start, values.stop, count)
            ).astype(_DTYPES[nest.element])
            for count in counts
        ]
        expected = _arrays_after(nest, plain, sizes, before)
        for threads in _thread_counts(fast):
            actual = _arrays_after(nest, fast, sizes, before)
            if text := _first_difference(nest, actual, expected):
                return f"with {sizes} on {threads} threads, {text}"
    return None


def _first_difference(
    nest: Nest, actual: Sequence[_Array], expected: Sequence[_Array]
) -> str | None:
    for array, a, b in zip(nest.arrays, actual, expected, strict=True):
        right = a == b
        if nest.tolerance:
            right = np.abs(a - b) <= nest.tolerance * np.abs(b)
        if not right.all():
            i = right.argmin()
            return (
                f"{(~right).sum()} elements differ: "
                f"{array.name}[{i - _MARGIN}] is {a[i]}, not {b[i]}"
            )
    return None


def _isolated_difference(nest: Nest, fast: Path, plain: Path) -> str | None:
    try:
        with ProcessPoolExecutor(1) as child:
            return child.submit(difference, nest, fast, plain).result()
    except BrokenExecutor:
        return f"the program crashes, or takes over {_SECONDS_A_NEST} s"
    except interpreted.RefusedError as error:
        # The rows of a flat array are a guess, which a compiled call tests.
        return None if nest.is_flat else f"the interpreter fails: {error}"


def _cpu(nest: Nest) -> str:
    return cpus.in_turn(nest.seed // _BATCH)


@dataclass
class Fuzzer:
    """Tries nests, and counts those that Polyloom makes a remark on."""

    polyloom: Path = field(
        default_factory=lambda: runfiles.path("compiler/compiler")
    )
    cc: str = field(default_factory=lambda: os.environ["CC"])
    # Also "interpreter", or "cuda", which runs on the emulator.
    target: str = "openmp"
    only_products: bool = False
    shrinks: bool = True
    remarks: int = 0

    def __post_init__(self) -> None:
        if self.target == "cuda":
            emulator.load()

    def failures(self, seeds: range) -> Iterator[tuple[Nest, str]]:
        """Yields each nest that fails, with a report that compiles."""
        for _, some in itertools.groupby(seeds, lambda seed: seed // _BATCH):
            # The interpreter finds its arguments by the names of arrays.
            kinds = self.only_products, self.target == "interpreter"
            nests = [families.generate(s, *kinds) for s in some]
            # A file with one marked region has no others.
            for kind in itertools.product((True, False), (".c", ".cc")):
                batch = [x for x in nests if (x.marked, x.suffix) == kind]
                for nest, problem in self._try(batch):
                    yield nest, self._report(nest, problem)

    def _report(self, nest: Nest, problem: str) -> str:
        if self.shrinks:
            remarks = self.remarks
            nest = shrink(nest, Nest.smaller, lambda x: bool(self._try([x])))
            problem = next((text for _, text in self._try([nest])), problem)
            self.remarks = remarks
        heading = f"Seed {nest.seed}{self._verdict(nest)}: {problem}"
        comment = "".join(f"// {x}\n" for x in heading.splitlines())
        return comment + nest.source()

    def _verdict(self, nest: Nest) -> str:
        # `polyloom cc -O0` leaves a source to the plain compiler.
        if self.target != "openmp":
            return ""
        plainly = "wrong" if self._try([nest], "-O0") else "right"
        return f", {_cpu(nest)}, {plainly} with -O0"

    def _try(
        self, nests: Sequence[Nest], *flags: str
    ) -> list[tuple[Nest, str]]:
        with tempfile.TemporaryDirectory() as folder:
            if self.target == "interpreter":
                nests = [x for x in nests if self._import(x, Path(folder))]
            if not nests:
                return []
            try:
                libraries = self._build(nests, flags, Path(folder))
            except _BuildError as error:
                if len(nests) == 1:
                    return [(nests[0], str(error))]
                half = len(nests) // 2
                return self._try(nests[:half]) + self._try(nests[half:])
            return [
                (nest, problem)
                for nest in nests
                if (problem := _isolated_difference(nest, *libraries))
            ]

    def _import(self, nest: Nest, folder: Path) -> bool:
        """Whether all of the nest has become one graph."""
        source = folder / f"{nest.name}.c"
        source.write_text(nest.source())
        emit = "-O0", "--emit", "sdfg", "-o", source.with_suffix(".sdfg.json")
        command = self.polyloom, "compile", source, *emit
        remarks = subprocess.run(command, capture_output=True).stderr
        self.remarks += bool(remarks)
        return not remarks

    def _build(
        self, nests: Sequence[Nest], flags: Sequence[str], folder: Path
    ) -> tuple[Path, Path]:
        suffix = nests[0].suffix
        source, rewritten = folder / f"nests{suffix}", folder / f"fast{suffix}"
        fast, plain = folder / "fast.so", folder / "plain.so"
        source.write_text("\n".join(nest.source() for nest in nests))
        seconds = _SECONDS_A_NEST + 5 * len(nests)
        standard = [] if suffix == ".c" else ["--std=c++20"]
        language = [*standard, "-lstdc++"] if standard else []
        library = "-shared", "-fPIC", "-Wl,--no-as-needed", *language
        shared = self.cc, "-w", "-ffp-contract=off", *library
        # The nests of a file are all marked, or none is.
        fp = "--fp", "relaxed" if nests[0].marked else "strict"
        if self.target == "interpreter":
            fast, errors = folder, ""
        elif self.target == "cuda":
            env = emulator.environment() | {"POLYLOOM_CC": self.cc}
            command = "cc", "--target", "cuda", *fp, "-O1", *library
            errors = _call(
                seconds, self.polyloom, *command, source, "-o", fast, env=env
            )
        else:
            cpu = _cpu(nests[0])
            options = "--cpu", cpu, *fp, *standard, "--all-loops", *flags
            emit = source, "--emit", "source", "-o", rewritten
            errors = _call(seconds, self.polyloom, "compile", *options, *emit)
            # OpenMP's runtime is there to set the number of threads.
            native = "-O1", f"-march={cpu}", "-fopenmp"
            _call(seconds, *shared, *native, rewritten, "-o", fast)
        _call(seconds, *shared, "-O0", source, "-o", plain)
        if not flags:
            self.remarks += count_remarks(source, errors)
        return fast, plain


def main() -> None:
    parser = argparse.ArgumentParser(prog="fuzz", description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0, help="of the first nest")
    parser.add_argument(
        "--keep", type=Path, default="nest-failures", help="failures go here"
    )
    parser.add_argument("--cc", default=os.environ["CC"], help="a C compiler")
    parser.add_argument(
        "--target", choices=["openmp", "cuda", "interpreter"], default="openmp"
    )
    parser.add_argument(
        "--products", action="store_true", help="draw only contractions"
    )
    args = parser.parse_args()
    if args.seed < 0:
        parser.error("--seed must not be negative")
    fuzzer = Fuzzer(cc=args.cc, target=args.target, only_products=args.products)
    failed = 0
    for nest, report in fuzzer.failures(
        range(args.seed, args.seed + args.count)
    ):
        args.keep.mkdir(parents=True, exist_ok=True)
        path = args.keep / f"{nest.name}{nest.suffix}"
        path.write_text(report)
        print(path, report.splitlines()[0], flush=True)
        failed += 1
    print(f"{failed} of {args.count} nests failed; {fuzzer.remarks} remarks")
    sys.exit(failed > 0)


if __name__ == "__main__":
    main()
