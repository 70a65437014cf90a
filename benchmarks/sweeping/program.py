"""How a program of the sweep is declared: its parameters, and their limits."""

import dataclasses
import math
import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import torch

FLOATS = ("float32", "float64", "bfloat16", "float16")
INTEGERS = ("int32", "int64")
# Of a file that ONNX Runtime has quantized, so only with the interface "onnx".
QUANTIZED = ("int8", "int4")
LAYER_TYPES = (*FLOATS, "int8")
LINEAR_TYPES = (*FLOATS, *QUANTIZED)
INFERENCE = ("torch.compile", "freeze", "polyloom.compile", "library")
PYTORCH = (*INFERENCE, "training")
MODELS = (*PYTORCH, "onnx")

# A module or function, and its inputs. Floats are float32, and are cast later.
Case = tuple[Callable[..., Any], *tuple[torch.Tensor, ...]]
Values = Mapping[str, int | str]

_Build = TypeVar("_Build", bound=Callable[..., Any])


@dataclasses.dataclass(frozen=True)
class Size:
    """A range in which every order of magnitude is as likely."""

    least: int
    most: int

    def draw(self, rng: random.Random) -> int:
        """Half of the sizes are round, as in most real programs."""
        bits = rng.uniform(math.log2(self.least), math.log2(self.most + 1))
        size = int(2**bits)
        if rng.random() < 0.5:
            step = 1 << max(0, size.bit_length() - rng.choice((1, 2)))
            size -= size % step
        return min(self.most, max(self.least, size))


@dataclasses.dataclass(frozen=True)
class Program:
    name: str
    family: str
    build: Callable[..., Any]
    parameters: Mapping[str, Size | Sequence[int] | Sequence[str]]
    varies: str | None
    limits: Mapping[str, int]
    types: Sequence[str]
    interfaces: Sequence[str]

    def fits(self, values: Values) -> bool:
        return all(
            math.prod(int(values[name]) for name in product.split("*")) <= most
            for product, most in self.limits.items()
        )


PROGRAMS: dict[str, Program] = {}


def program(
    *,
    varies: str | None = None,
    tensors: str | None = None,
    elements: int = 1 << 24,
    work: str | None = None,
    operations: int = 1 << 31,
    types: Sequence[str] = FLOATS,
    interfaces: Sequence[str] = MODELS,
    **parameters: Size | Sequence[int] | Sequence[str],
) -> Callable[[_Build], _Build]:
    """Adds a function of `parameters` to the family that its module names.

    `varies` is the size that a dynamic workload leaves open. `tensors` lists
    products of parameters, as in "m*k k*n", of which none may exceed
    `elements`; by default it is the product of all sizes. `work` is one that
    may not exceed `operations`.
    """
    sizes = [name for name, x in parameters.items() if isinstance(x, Size)]
    limits = dict.fromkeys((tensors or "*".join(sizes)).split(), elements)
    if work:
        limits[work] = operations

    def add(build: _Build) -> _Build:
        name, family = build.__name__, build.__module__.rpartition(".")[2]
        assert name not in PROGRAMS, f"there are two programs named {name}"
        PROGRAMS[name] = Program(
            name, family, build, parameters, varies, limits, types, interfaces
        )
        return build

    return add
