"""Programs whose meaning depends on how their inputs lie in memory."""

from typing import Any

import torch
from torch import fx

from polyloom import _fx

_COPY_FOR_SOME_STRIDES = "contiguous", "flatten", "reshape", "reshape_as"


def are_observed(module: fx.GraphModule) -> bool:
    """Whether it reads strides, or writes to what may be a view or a copy."""
    doubtful: set[int] = set()
    for part in module.modules():
        if not isinstance(part, fx.GraphModule):
            continue
        for node in _fx.calls_of(part):
            if not isinstance(node.target, torch._ops.OpOverload):
                continue
            name = _fx.operator_name(node).partition(".")[0]
            first = _storages(node.all_input_nodes[:1])
            if name.startswith("as_strided"):
                return True
            if name in _COPY_FOR_SOME_STRIDES:
                doubtful |= first | _storages([node])
            elif node.target._schema.is_mutable and first & doubtful:
                return True
    return False


def _storages(nodes: list[fx.Node]) -> set[int]:
    values: list[Any] = [_fx.traced(node) for node in nodes]
    return {
        value.untyped_storage()._cdata
        for value in values
        if isinstance(value, torch.Tensor) and value.layout == torch.strided
    }
