"""Polyloom's call beside its peer's, and the check that the two agree."""

import dataclasses
from collections.abc import Callable
from typing import Any

import torch
from torch.utils import _pytree

from benchmarks import measure, timing

_TOLERANCES = {
    "float64": 1e-10,
    "float32": 1e-4,
    "float16": 4e-3,
    "bfloat16": 3e-2,
    "int8": 1e-2,
    "int4": 1e-2,
}
# Where rounding matters more than that, our error may be this times the peer's.
_SLACK = 4


class Wrong(Exception):
    """Polyloom's result is not the peer's."""


class NoPeer(Exception):
    """The peer cannot run the workload, so there is nothing to compare."""


@dataclasses.dataclass
class Pair:
    peer: str
    ours: timing.Call
    theirs: timing.Call
    # The same in float64, which decides where the two differ.
    exact: timing.Call | None = None
    # Then neither has idle threads that spin while the other is timed.
    share_threads: bool = False


def _results(call: Callable[[], Any]) -> list[torch.Tensor]:
    leaves = _pytree.tree_leaves(call())
    return [torch.as_tensor(x).detach() for x in leaves if x is not None]


def _error(actual: torch.Tensor, expected: torch.Tensor) -> float:
    if torch.equal(actual, expected):
        return 0
    if not expected.is_floating_point():
        return float("inf")
    return measure.relative_error(actual, expected)


def check(pair: Pair, type: str) -> None:
    """Raises Wrong unless each result is the peer's, but for rounding."""
    ours, theirs = _results(pair.ours), _results(pair.theirs)
    kinds = [[(x.dtype, tuple(x.shape)) for x in xs] for xs in (ours, theirs)]
    if kinds[0] != kinds[1]:
        raise Wrong(f"the results are {kinds[0]}, not {kinds[1]}")
    exact = None
    for index, (a, b) in enumerate(zip(ours, theirs, strict=True)):
        if (error := _error(a, b)) <= _TOLERANCES.get(type, 0):
            continue
        if pair.exact and b.is_floating_point():
            exact = exact or _results(pair.exact)
            misses = [(x.double() - exact[index]).norm() for x in (a, b)]
            if misses[0] <= _SLACK * misses[1]:
                continue
        raise Wrong(f"result {index} has an error of {error:.1e}")
