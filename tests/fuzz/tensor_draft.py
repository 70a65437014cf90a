"""A tensor program while it is drawn, which eager PyTorch runs step by step.

Inputs are small whole numbers, and each step states how large its results can
be. So sums and products are exact in any order, and a difference is a fault.
A step that does round allows an error in proportion to that bound, and its
results go only into steps that cannot magnify it.
"""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

from tests.fuzz import tensor_program
from tests.fuzz.tensor_program import INPUT_BOUND, Program, Shape, Value

_T = TypeVar("_T")

# So many seeds in a row have the same sizes of n, and can be joined.
BATCH = 10

_MOST_ELEMENTS = 300_000
_MOST_ELEMENTS_IF_LARGE = 4_000_000
_ROUNDING = 1e-5
# Beyond this, the allowed error could hide a wrong whole number.
_ROUNDED_LIMIT = 2**15
# Up to these, whole numbers are exact. Integers wrap, which is exact too.
_EXACT_LIMITS = {torch.bfloat16: 2**8, torch.float16: 2**11}
_EXACT_LIMIT = 2**22


class UnsuitableError(Exception):
    """The step does not apply to the operands that were drawn."""


def require(condition: object) -> None:
    if not condition:
        raise UnsuitableError


@dataclass
class _Contents:
    """Shared by all the views of one storage."""

    bound: float
    is_rounded: bool


@dataclass
class Operand:
    value: Value
    # One for each size of n.
    tensors: list[torch.Tensor]
    contents: _Contents
    is_writable: bool

    def __str__(self) -> str:
        return self.value.name

    @property
    def rank(self) -> int:
        return self.tensors[0].dim()

    @property
    def dtype(self) -> torch.dtype:
        return self.value.dtype

    @property
    def bound(self) -> float:
        return self.contents.bound

    @property
    def shape(self) -> Shape:
        if self.value.shape is None:
            raise UnsuitableError
        return self.value.shape

    def most(self, *axes: int) -> int:
        """The most elements that it has along `axes`."""
        return max(math.prod(x.size(a) for a in axes) for x in self.tensors)

    def least(self, axis: int) -> int:
        return min(x.size(axis) for x in self.tensors)

    def fixed(self, axis: int) -> int:
        require(self.least(axis) == self.most(axis))
        return self.most(axis)


def _sizes_of_n(batch: int, is_large: bool) -> list[int]:
    """One size, if n is not symbolic."""
    draw = random.Random(batch)
    if is_large and draw.random() < 0.5:
        # So far apart that each may take another version of a kernel.
        ranges = (2, 4), (5, 40), (41, 130), (131, draw.choice([300, 1100]))
        return [*draw.sample([draw.randint(*x) for x in ranges], 4), 1]
    if not is_large and draw.random() < 0.3:
        return draw.sample([2, 3, 5, 8, 19], 2)
    return [draw.choice([2, 3, 4, 17])]


class Draft:
    def __init__(self, seed: int, is_large: bool = False) -> None:
        self.random = random.Random(seed)
        self.sizes = _sizes_of_n(seed // BATCH, is_large)
        self._most = _MOST_ELEMENTS_IF_LARGE if is_large else _MOST_ELEMENTS
        self.operands: list[Operand] = []
        self._seed = seed
        self._scopes = [tensor_program.prelude() | {"n": n} for n in self.sizes]

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, *choices: _T) -> _T:
        require(choices)
        return self.random.choice(choices)

    def axis(self, x: Operand) -> int:
        require(x.rank > 0)
        return self.random.randrange(x.rank)

    def operand(
        self, suits: Callable[[Operand], object] = bool, rounded: bool = False
    ) -> Operand:
        """Mostly the latest that suits, so that steps form chains."""
        found = [
            x
            for x in self.operands
            if x.is_writable and (rounded or not x.contents.is_rounded)
            if suits(x)
        ]
        return self.pick(*found[-1:] if self.chance(0.65) else found)

    def input(
        self, shape: Shape, dtype: torch.dtype, may_be_weight: bool = True
    ) -> Operand:
        sizes = (x if isinstance(x, int) else max(self.sizes) for x in shape)
        require(math.prod(sizes) <= self._most)
        is_weight = may_be_weight and "n" not in shape and self.chance(0.7)
        value = Value(self._next_name(), dtype, shape, is_weight=is_weight)
        tensors = self._evaluate(value.drawn())
        contents = _Contents(INPUT_BOUND, is_rounded=False)
        return self._append(Operand(value, tensors, contents, not is_weight))

    def step(
        self,
        code: str,
        bound: float,
        sources: Sequence[Operand],
        rounds: bool = False,
    ) -> Operand:
        """Appends `code`, whose results are at most `bound` in magnitude."""
        rounds |= any(x.contents.is_rounded for x in sources)
        tensors = self._evaluate(code)
        dtype = tensors[0].dtype
        if rounds:
            require(bound <= _ROUNDED_LIMIT and dtype not in _EXACT_LIMITS)
        require(bound <= _EXACT_LIMITS.get(dtype, _EXACT_LIMIT))
        if not dtype.is_floating_point:
            require(not rounds)
            # A negative number wraps around to a large one.
            bound = {torch.bool: 1, torch.uint8: 255}.get(dtype, bound)
        value = Value(self._next_name(), dtype, self._shape(tensors), code)
        operand = Operand(value, tensors, _Contents(bound, rounds), True)
        for x in sources:
            if x.tensors[0].untyped_storage() is tensors[0].untyped_storage():
                operand.contents = x.contents
                operand.is_writable = x.is_writable
        return self._append(operand)

    def write(self, code: str, target: Operand, bound: float) -> None:
        """Appends `code`, which changes `target` and gives it."""
        require(bound <= _EXACT_LIMITS.get(target.dtype, _EXACT_LIMIT))
        # Where elements share memory, the order of writes decides.
        require(all(0 not in x.stride() for x in target.tensors))
        self.step(code, target.bound, [target])
        target.contents.bound = max(target.bound, bound)

    def finish(self) -> Program:
        steps = [x for x in self.operands if x.value.code]
        outputs = {
            str(x): _ROUNDING * max(x.bound, 1) * x.contents.is_rounded
            for x in steps
            if self.chance(0.1) or not any(y.value.uses(x.value) for y in steps)
        }
        values = [x.value for x in self.operands]
        return Program(self._seed, values, outputs, self.sizes)

    def _next_name(self) -> str:
        return f"v{len(self.operands)}"

    def _append(self, operand: Operand) -> Operand:
        for scope, tensor in zip(self._scopes, operand.tensors, strict=True):
            scope[str(operand)] = tensor
        self.operands.append(operand)
        return operand

    def _evaluate(self, code: str) -> list[Any]:
        try:
            tensors = [eval(code, scope) for scope in self._scopes]
        except (RuntimeError, IndexError, ValueError, TypeError) as error:
            raise UnsuitableError from error
        require(all(x.numel() <= self._most for x in tensors))
        require(all(x.dim() == tensors[0].dim() <= 5 for x in tensors))
        return tensors

    def _shape(self, tensors: Sequence[torch.Tensor]) -> Shape | None:
        shape: list[int | str] = []
        for sizes in zip(*(x.shape for x in tensors), strict=True):
            if len(set(sizes)) > 1 and list(sizes) != self.sizes:
                return None
            shape.append("n" if len(set(sizes)) > 1 else sizes[0])
        return tuple(shape)
