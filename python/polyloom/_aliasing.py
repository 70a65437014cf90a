"""Tells whether the inputs of a call share memory as those of the trace did.

AOTAutograd turns writes to inputs into results, which is right only for the
overlaps that it has seen. Nothing guards those.
"""

import collections
from collections.abc import Callable, Collection, Container, Sequence
from typing import Any

import torch

from polyloom import _arrays

Check = Callable[[Sequence[Any]], bool]


def plain_tensors(values: Sequence[Any]) -> list[int]:
    """The positions of those whose elements have addresses."""
    return [
        i
        for i, x in enumerate(values)
        if type(x) in (torch.Tensor, torch.nn.Parameter)
        and x.layout == torch.strided
        and not (x.is_meta or x.is_nested)
    ]


def are_apart(positions: Collection[int], written: Container[object]) -> Check:
    """Checks that no written input overlaps another of `positions`."""

    def check(arguments: Sequence[Any]) -> bool:
        earlier: list[tuple[int, int]] = []  # Ends and positions.
        for start, i in sorted((arguments[i].data_ptr(), i) for i in positions):
            earlier = [(end, j) for end, j in earlier if end > start]
            for _, j in earlier:
                if (i in written or j in written) and _arrays.overlap(
                    arguments[i], arguments[j]
                ):
                    return False
            earlier.append((start + _arrays.extent(arguments[i]), i))
        return True

    return check


def share_as(examples: Sequence[Any]) -> Check:
    """Checks that inputs lie in one storage just as their examples do."""
    positions = plain_tensors(examples)

    def sharing(arguments: Sequence[Any]) -> list[Any]:
        groups = collections.defaultdict(list)
        for i in positions:
            tensor = arguments[i]
            groups[tensor.untyped_storage()].append(
                (i, tensor.storage_offset())
            )
        return [(x.nbytes(), group) for x, group in groups.items() if group[1:]]

    traced = sharing(examples)
    return lambda arguments: sharing(arguments) == traced
