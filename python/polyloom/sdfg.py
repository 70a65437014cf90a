"""Builds graphs, as a frontend does. polyloom.compile() takes the result.

builder = Builder()
x = builder.input("x", "float32", [symbol("n", most=64), 16])
builder.output("y", x - x.mean([1]))
program = polyloom.compile(builder.finish())
"""

import contextlib
import itertools
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, Self

from polyloom import _arrays, _core, _opsets
from polyloom._core import SymInt
from polyloom._options import Options

__all__ = ["Builder", "Graph", "Size", "SymInt", "Tensor", "symbol"]

Size = int | SymInt
Combiner = Literal["add", "mul", "min", "max"]


def symbol(
    name: str,
    least: int = 0,
    most: int = 2**63 - 1,
    divisor: int = 1,
    typical: int | None = None,
) -> SymInt:
    """A size that each call takes from the shape of an input."""
    return _core.symbol(name, least, most, divisor, typical)


class Graph:
    """A finished SDFG. It prints as text, and draws itself in a notebook."""

    def __init__(self, core: _core.Sdfg) -> None:
        self._core = core

    @classmethod
    def read(cls, path: str | os.PathLike[str]) -> Self:
        """Imports a .pt2, .onnx or .sdfg.json file."""
        return cls(_core.Sdfg.read(os.fspath(path), [], _opsets.last_change))

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(_core.Sdfg.from_json(text))

    def to_json(self) -> str:
        return self._core.to_json()

    def to_dot(self) -> str:
        return self._core.to_dot()

    def to_svg(self) -> str:
        """Needs Graphviz's `dot`."""
        return subprocess.run(
            ["dot", "-Tsvg"],
            input=self.to_dot(),
            encoding="utf-8",
            capture_output=True,
            check=True,
        ).stdout

    def optimized(self, **options: Any) -> "Graph":
        """The graph that code is printed from. Options are compile()'s."""
        return Graph(_core.optimize(self._core, Options(**options).to_core()))

    def __repr__(self) -> str:
        return self._core.to_text()

    def _repr_svg_(self) -> str | None:
        """Without Graphviz, a notebook shows the text."""
        return self.to_svg() if shutil.which("dot") else None


def _operator(op: str, swapped: bool = False) -> Callable[..., "Tensor"]:
    def method(self: "Tensor", *others: "Tensor | float") -> "Tensor":
        operands = (*others, self) if swapped else (self, *others)
        return self.builder.elementwise(op, *operands)

    return method


class Tensor:
    """A shape, and a formula for each element.

    It is lazy: it reads its containers only when it is reduced, materialized or
    assigned. Shapes broadcast as in NumPy, and types are never promoted.
    """

    __array_ufunc__ = None  # So that NumPy's scalars defer to the operators.

    def __init__(self, builder: "Builder", core: _core.Tensor) -> None:
        core.check()
        self.builder = builder
        self._core = core

    @property
    def dtype(self) -> str:
        return self._core.dtype

    @property
    def shape(self) -> tuple[Size, ...]:
        return tuple(
            size if size.constant is None else size.constant
            for size in self._core.shape()
        )

    def __repr__(self) -> str:
        return f"<polyloom.sdfg.Tensor {self.dtype}{list(self.shape)}>"

    def __bool__(self) -> bool:
        raise TypeError("a tensor has no value yet; see Builder.when()")

    __neg__, __abs__, __invert__ = map(_operator, ("neg", "abs", "not"))
    __add__, __radd__ = _operator("add"), _operator("add", swapped=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", swapped=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", swapped=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", swapped=True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", swapped=True)
    __and__, __or__, __xor__ = map(_operator, ("and", "or", "xor"))
    __lt__, __gt__ = _operator("lt"), _operator("lt", swapped=True)
    __le__, __ge__ = _operator("le"), _operator("le", swapped=True)

    def __matmul__(self, other: "Tensor") -> "Tensor":
        return self.builder.call("matmul", [self, other])[0]

    def cast(self, dtype: str) -> "Tensor":
        return Tensor(self.builder, self._core.cast(dtype))

    def reduce(self, combiner: Combiner, axes: Sequence[int]) -> "Tensor":
        """Like sum() and mean(), this keeps each of `axes`, with size 1."""
        return Tensor(self.builder, self._core.reduce(combiner, axes))

    def sum(self, axes: Sequence[int]) -> "Tensor":
        return Tensor(self.builder, self._core.sum(axes))

    def mean(self, axes: Sequence[int]) -> "Tensor":
        return Tensor(self.builder, self._core.mean(axes))

    def slice(
        self, axis: int, begin: Size | None, end: Size | None, step: int = 1
    ) -> "Tensor":
        return Tensor(self.builder, self._core.slice(axis, begin, end, step))

    def permute(self, order: Sequence[int]) -> "Tensor":
        return Tensor(self.builder, self._core.permute(order))

    def reshape(self, shape: Sequence[Size]) -> "Tensor":
        return Tensor(self.builder, self._core.reshape(shape))

    def squeeze(self, axes: Sequence[int]) -> "Tensor":
        return Tensor(self.builder, self._core.squeeze(axes))

    def expand(self, shape: Sequence[Size]) -> "Tensor":
        return Tensor(self.builder, self._core.expand(shape))

    def pad(
        self, before: Sequence[Size], after: Sequence[Size], fill: float = 0
    ) -> "Tensor":
        return Tensor(self.builder, self._core.pad(before, after, fill))

    def gather(self, subscripts: Sequence["Tensor"]) -> "Tensor":
        """One tensor of integers for each axis. Out of range gives zero."""
        cores = list(map(self.builder._own, subscripts))
        return Tensor(self.builder, self._core.gather(cores))


class Builder:
    """Adds containers and nodes to a new graph."""

    def __init__(self) -> None:
        self._core = _core.Builder()
        self._iterators = (f"step{number}" for number in itertools.count())

    def finish(self, name: str = "model") -> Graph:
        """Validates what has been built."""
        return Graph(self._core.finish(name))

    def set_location(self, file: str, line: int, label: str = "") -> None:
        """Goes on all that is added from now on, and into its errors."""
        self._core.set_location((file, line, label))

    def input(
        self,
        name: str,
        dtype: str,
        shape: Sequence[Size],
        written: bool = False,
    ) -> Tensor:
        return Tensor(self, self._core.input(name, dtype, shape, written))

    def output(self, name: str, value: Tensor) -> None:
        self._core.output(name, self._own(value))

    def constant(self, name: str, array: Any) -> Tensor:
        """Copies a NumPy array or a PyTorch tensor."""
        return Tensor(self, self._core.constant(name, _arrays.to_core(array)))

    def insert_constant(self, value: Any) -> int:
        """Stores a value of the source program, and returns its position.

        It is None, a number, a string or an array, or a list, tuple or dict of
        values.
        """
        return self._core.insert_constant(_stored(value))

    def fill(self, shape: Sequence[Size], value: float, dtype: str) -> Tensor:
        return Tensor(self, self._core.fill(shape, value, dtype))

    def iota(self, shape: Sequence[Size], axis: int) -> Tensor:
        """The int64 position along `axis`."""
        if not 0 <= axis < len(shape):
            raise _core.Error(f"the shape {list(shape)} has no axis {axis}")
        return Tensor(self, self._core.iota(shape, axis))

    def index(self, value: Size) -> Tensor:
        """A size or an iterator, as an int64 of rank 0."""
        return Tensor(self, self._core.index(value))

    def elementwise(self, op: str, *operands: Tensor | float) -> Tensor:
        """A scalar operation, such as "exp", "max", "eq" or "select".

        A number takes the type of the last tensor.
        """
        tensors = [x for x in operands if isinstance(x, Tensor)]
        if not tensors:
            raise TypeError("at least one operand must be a tensor")
        dtype = tensors[-1].dtype
        cores = []
        for x in operands:
            if isinstance(x, float) and "float" not in dtype:
                raise _core.Error(f"{op}: {x} is not of the type {dtype}")
            tensor = x if isinstance(x, Tensor) else self.fill([], x, dtype)
            cores.append(self._own(tensor))
        return Tensor(self, _core.Tensor.elementwise(op, cores))

    def concatenate(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        cores = list(map(self._own, parts))
        return Tensor(self, _core.Tensor.concatenate(cores, axis))

    def call(
        self, op: str, inputs: Sequence[Tensor | None], /, **attributes: Any
    ) -> list[Tensor]:
        """Appends a library node, such as "softmax" with `axis=-1`.

        An attribute is a graph, or an int, float, string, array or SymInt, or a
        list of one of these.
        """
        cores = [None if x is None else self._own(x) for x in inputs]
        results = _core.Tensor.call(op, cores, _stored(attributes))
        return [Tensor(self, result) for result in results]

    def materialize(self, value: Tensor) -> Tensor:
        """Computes `value` now, into a temporary that can be assigned to."""
        return Tensor(self, self._core.materialize(self._own(value)))

    def assign(self, target: Tensor, value: Tensor) -> None:
        """Stores through a view, once all of `value` has been read."""
        self._core.assign(self._own(target), self._own(value))

    def scatter(
        self,
        target: Tensor,
        subscripts: Sequence[Tensor],
        values: Tensor,
        combiner: Combiner | None = None,
    ) -> None:
        """The inverse of Tensor.gather(). Out of range does nothing."""
        cores = list(map(self._own, subscripts))
        self._own(target).scatter(cores, self._own(values), combiner)

    def require(self, condition: Tensor, message: str) -> None:
        """Makes a call fail unless all of `condition` holds."""
        self._core.require(self._own(condition), message)

    @contextlib.contextmanager
    def loop(self, begin: Size, end: Size) -> Iterator[SymInt]:
        """What is built inside runs for each value of the iterator in turn."""
        iterator = self._core.iterator(next(self._iterators), begin, end)
        self._core.open()
        yield iterator
        self._core.close_loop(iterator, begin, end)

    @contextlib.contextmanager
    def loop_while(self, condition: Tensor) -> Iterator[None]:
        """The formula of `condition` is evaluated before each round."""
        self._core.open()
        yield
        self._core.close_while(self._own(condition))

    @contextlib.contextmanager
    def when(self, condition: Tensor) -> Iterator[None]:
        """What is built inside runs if a bool of rank 0 holds."""
        self._core.open()
        yield
        self._core.close_branch(self._own(condition))

    def _own(self, tensor: Tensor) -> _core.Tensor:
        if tensor.builder is not self:
            raise _core.Error("the tensor belongs to another builder")
        return tensor._core


def _stored(value: Any) -> Any:
    """`value`, with the core's arrays and graphs."""
    if isinstance(value, dict):
        return {key: _stored(element) for key, element in value.items()}
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(map(_stored, value))
    if isinstance(value, Graph):
        return value._core
    return _arrays.to_core(value) if _arrays.family_of(value) else value
