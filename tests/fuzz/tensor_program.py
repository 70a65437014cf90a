"""A straight-line PyTorch function, which can be printed, run and shrunk."""

import dataclasses
import functools
import re
import string
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

# A size is a number, or "n" for the symbolic one.
Shape = tuple[int | str, ...]

# The greatest magnitude of an input's or a weight's elements.
INPUT_BOUND = 3

_PRELUDE = f'''\
import torch
import torch.nn.functional as F


def values(seed, shape, dtype):
    """Small whole numbers, on which most arithmetic is exact."""
    least = -{INPUT_BOUND} if dtype.is_signed else 0
    most = 1 if dtype == torch.bool else {INPUT_BOUND}
    random = torch.Generator().manual_seed(seed)
    return torch.randint(least, most + 1, shape, generator=random).to(dtype)

'''


@dataclass(frozen=True)
class Value:
    """An input, a weight, or the result of `code`."""

    name: str
    dtype: torch.dtype
    # None if a size is a formula in n.
    shape: Shape | None
    code: str | None = None
    is_weight: bool = False

    def drawn(self) -> str:
        shape = str(list(self.shape or ())).replace("'", "")
        return f"values({int(self.name, 36)}, {shape}, {self.dtype})"

    def uses(self, other: "Value") -> bool:
        return other.name in re.findall(r"\w+", self.code or "")


@dataclass(frozen=True)
class Program:
    seed: int
    values: Sequence[Value]
    # Each with the absolute error that rounding may cause in it.
    outputs: dict[str, float]
    # What n stands for in turn. The first is the example for the export.
    sizes: Sequence[int]

    @property
    def inputs(self) -> list[Value]:
        return [x for x in self.values if not x.code and not x.is_weight]

    def source(self) -> str:
        """A module that defines `model`, and `inputs(n)` to call it with."""
        weights = [x for x in self.values if x.is_weight]
        lines = [
            *(f"{x.name} = {x.drawn()}" for x in weights),
            f"\n\ndef inputs(n):  # For n in {list(self.sizes)}.",
            "    return (",
            *(f"        {x.drawn()}," for x in self.inputs),
            "    )",
            f"\n\ndef model({', '.join(x.name for x in self.inputs)}):",
            *(f"    {x.name} = {x.code}" for x in self.values if x.code),
            f"    return [{', '.join(self.outputs)}]",
        ]
        return _PRELUDE + "\n" + "\n".join(lines) + "\n"

    def load(self) -> tuple[Callable[..., Any], Callable[[int], Any]]:
        """Returns `model` and `inputs`."""
        scope: dict[str, Any] = {"__name__": f"program{self.seed}"}
        exec(self.source(), scope)
        return scope["model"], scope["inputs"]

    def smaller(self) -> Iterator["Program"]:
        """Programs with fewer results, values, steps or sizes."""
        replace = dataclasses.replace
        if len(self.outputs) > 1:
            for name, error in self.outputs.items():
                yield replace(self, outputs={name: error})
        for i, value in reversed(list(enumerate(self.values))):
            before, after = self.values[:i], self.values[i + 1 :]
            is_used = any(x.uses(value) for x in after)
            if not is_used and value.name not in self.outputs:
                if self.inputs != [value]:
                    yield replace(self, values=[*before, *after])
            elif value.code and value.shape is not None:
                as_input = replace(value, code=None)
                yield replace(self, values=[*before, as_input, *after])
        if len(self.sizes) > 1:
            for size in self.sizes:
                yield replace(self, sizes=[size])


def join(programs: Sequence[Program]) -> Program:
    """Puts programs with the same sizes side by side.

    Each gets its own letter, and with that other inputs and weights.
    """
    values: list[Value] = []
    outputs: dict[str, float] = {}
    for letter, program in zip(string.ascii_lowercase, programs, strict=False):
        rename = functools.partial(re.sub, r"\bv(?=\d)", letter)
        values += [
            dataclasses.replace(
                x, name=rename(x.name), code=x.code and rename(x.code)
            )
            for x in program.values
        ]
        outputs |= {rename(x): error for x, error in program.outputs.items()}
    return Program(programs[0].seed, values, outputs, programs[0].sizes)


def prelude() -> dict[str, Any]:
    """The names that the code of a value may use."""
    scope: dict[str, Any] = {}
    exec(_PRELUDE, scope)
    return scope
