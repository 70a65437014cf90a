"""A program with its sizes, type and interface, and their seeded draw."""

import dataclasses
import importlib
import itertools
import random
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Self

from benchmarks.sweeping.program import (
    PROGRAMS,
    QUANTIZED,
    Program,
    Size,
    Values,
)

FAMILIES = sorted(x.stem for x in Path(__file__).parent.glob("families/*.py"))
for _family in FAMILIES:
    importlib.import_module(f"benchmarks.sweeping.families.{_family}")

# In a dynamic workload, the varying size with which the program is compiled.
_EXAMPLE = "example"


@dataclasses.dataclass(frozen=True)
class Workload:
    """Its text says all of it, as in gelu/float32/onnx/n=4096,example=30."""

    program: Program
    type: str
    interface: str
    values: Values
    example: int | None = None

    def __str__(self) -> str:
        words = [f"{name}={value}" for name, value in self.values.items()]
        if self.example:
            words.append(f"{_EXAMPLE}={self.example}")
        parts = self.program.name, self.type, self.interface, ",".join(words)
        return "/".join(parts)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Sizes may lie outside the ranges from which they are drawn."""
        if text.count("/") != 3:
            raise ValueError(f"{text} is not PROGRAM/TYPE/INTERFACE/VALUES")
        name, type, interface, words = text.split("/")
        program = PROGRAMS[_one_of(name, PROGRAMS)]
        given = dict(word.partition("=")[::2] for word in words.split(","))
        example = given.pop(_EXAMPLE, None) if program.varies else None
        if given.keys() != program.parameters.keys():
            raise ValueError(f"{name} takes {', '.join(program.parameters)}")
        values: dict[str, int | str] = {}
        for key, known in program.parameters.items():
            if isinstance(known, Size) or isinstance(known[0], int):
                values[key] = int(given[key])
            else:
                values[key] = _one_of(given[key], list(map(str, known)))
        return cls(
            program,
            _one_of(type, program.types),
            _one_of(interface, program.interfaces),
            values,
            int(example) if example else None,
        )

    def at(self, size: int) -> Values:
        """Returns the values with another varying size."""
        assert self.program.varies
        return {**self.values, self.program.varies: size}


def _one_of(word: str, known: Collection[str]) -> str:
    if word not in known:
        raise ValueError(f"{word} is none of {', '.join(known)}")
    return word


def _draw_values(program: Program, rng: random.Random) -> Values:
    while True:
        values: Values = {
            name: x.draw(rng)
            if isinstance(x, Size)
            else x[rng.randrange(len(x))]
            for name, x in program.parameters.items()
        }
        if program.fits(values):
            return values


def _with_example(workload: Workload, rng: random.Random) -> Workload:
    """Makes half of the workloads dynamic. PyTorch keeps a size of 1 static."""
    program = workload.program
    if not program.varies or workload.values[program.varies] == 1:
        return workload
    if rng.random() < 0.5:
        return workload
    sizes = program.parameters[program.varies]
    assert isinstance(sizes, Size)
    while True:
        example = sizes.draw(rng)
        if example > 1 and program.fits(workload.at(example)):
            return dataclasses.replace(workload, example=example)


def draw(
    seed: int,
    programs: Sequence[Program],
    types: Collection[str],
    interfaces: Collection[str],
) -> Iterator[Workload]:
    """Yields a workload of each program that suits, over and over.

    Each has a generator of its own, so a new program changes no other's rows.
    """
    for lap in itertools.count():
        drawn = []
        for program in programs:
            rng = random.Random(f"{seed} {lap} {program.name}")
            kinds = [
                (type, interface)
                for type in program.types
                for interface in program.interfaces
                if type in types and interface in interfaces
                # ONNX Runtime has few kernels for other types.
                if (interface == "onnx" or type not in QUANTIZED)
                and (interface != "onnx" or type in ("float32", *QUANTIZED))
            ]
            if kinds:
                place, values = rng.random(), _draw_values(program, rng)
                workload = Workload(program, *rng.choice(kinds), values)
                drawn.append((place, _with_example(workload, rng)))
        if not drawn:
            return
        yield from (x for _, x in sorted(drawn, key=lambda each: each[0]))
