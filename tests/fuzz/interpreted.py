"""Runs the graph of a C nest in the interpreter, in place of its function."""

import functools
import json
import math
import operator
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

from tests.fuzz.nest import Nest, Sizes

_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "min": min,
    "max": max,
}


class RefusedError(Exception):
    pass


def _interpret(graph: Any, inputs: Sequence[npt.NDArray[Any]]) -> list[bytes]:
    """Returns the inputs as they are afterwards."""
    # It loads an OpenMP runtime, which compiled nests would mix with their own.
    from polyloom import _arrays, _core

    try:
        sdfg = _core.Sdfg.from_json(json.dumps(graph))
        _, after = sdfg.interpret(list(map(_arrays.to_core, inputs)))
    except _core.Error as error:
        raise RefusedError(str(error)) from None
    return [array.to_bytes() for array in after]


def _evaluate(size: Any, symbols: Sequence[Any], sizes: Sizes) -> int:
    if isinstance(size, int):
        return size
    if size[0] == "symbol":
        return sizes[symbols[size[1]]["name"]]
    operands = (_evaluate(x, symbols, sizes) for x in size[1:])
    return functools.reduce(_OPERATIONS[size[0]], operands)


def call(
    nest: Nest, path: Path, sizes: Sizes, arrays: Sequence[npt.NDArray[Any]]
) -> None:
    """Changes the flat `arrays` as the stored graph of the whole nest says."""
    graph = json.loads(path.read_text())
    symbols = graph["symbol_table"]
    by_name = {x.name: a for x, a in zip(nest.arrays, arrays, strict=True)}
    inputs: list[npt.NDArray[Any]] = []
    written = {}
    for container in graph["containers"]:
        if container["role"] not in ("input", "inout"):
            continue
        shape = [_evaluate(x, symbols, sizes) for x in container["shape"]]
        array = by_name[container["name"]]
        if shape or nest.returns_scalars:
            written[len(inputs)] = array
        # The container may end in a row that the array has only a part of.
        inputs.append(np.resize(array, math.prod(shape)).reshape(shape))
    # The interpreter takes each symbol from the shape of an input.
    for symbol in graph["symbols"]:
        name = symbols[symbol]["name"]
        size = {"name": f"size {name}", "role": "input", "dtype": "bool"}
        length = {"shape": [["symbol", symbol]]}
        graph["containers"].append(graph["containers"][0] | size | length)
        inputs.append(np.zeros(sizes[name], bool))
    after = _interpret(graph, inputs)
    for position, array in written.items():
        elements = np.frombuffer(after[position], array.dtype)
        array[: len(elements)] = elements[: len(array)]
