"""Keeps the images that a forward pass saves with their channels last.

Convolutions read and write that layout. Only the backward pass sees these
tensors, so nothing needs the strides that eager would give them.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import fx
from torch._functorch.partitioners import default_partition
from torch.utils import _pytree as pytree

from polyloom import _fx

_aten = torch.ops.aten
_FEWEST_CHANNELS = 8  # Or they would not fill a vector.


def partition(
    joint: fx.GraphModule, inputs: Any, *, num_fwd_outputs: int, **more: Any
) -> tuple[fx.GraphModule, fx.GraphModule]:
    """AOTAutograd's partition_fn."""
    forward, backward = default_partition(
        joint, inputs, num_fwd_outputs=num_fwd_outputs, **more
    )
    output = forward.graph.output_node()
    results: list[Any] = pytree.tree_leaves(output.args[0])
    images = _images(forward.graph).difference(
        map(_original, results[:num_fwd_outputs])
    )
    receivers = {x.name: x for x in backward.graph.find_nodes(op="placeholder")}
    stored: dict[fx.Node, fx.Node] = {}
    for i, saved in enumerate(results[num_fwd_outputs:], num_fwd_outputs):
        image = _original(saved)
        if image not in images or saved.name not in receivers:
            continue
        order = [0, *range(2, _fx.traced(image).dim()), 1]
        if image not in stored:
            with forward.graph.inserting_before(output):
                stored[image] = _permuted_copy(image, order)
            stored[image].meta = saved.meta | stored[image].meta
        results[i] = stored[image]
        _receive(receivers[saved.name], _fx.traced(stored[image]), order)
    output.args = (tuple(results),)
    forward.recompile()
    backward.recompile()
    return forward, backward


def _original(node: Any) -> Any:
    while getattr(node, "target", None) is _aten.detach.default:
        node = node.args[0]
    return node


def _images(graph: fx.Graph) -> set[fx.Node]:
    """The row-major results of convolutions, and of the layers behind them."""
    found: set[fx.Node] = set()
    for node in graph.nodes:
        if node.target is _aten.convolution.default or (
            not _fx.is_view(node) and found.intersection(node.all_input_nodes)
        ):
            value = _fx.traced(node)
            if isinstance(value, tuple | list) or _is_image(value):
                found.add(node)
    return found


def _is_image(value: Any) -> bool:
    return (
        type(value) is torch._subclasses.FakeTensor
        and value.is_cpu
        and value.layout == torch.strided
        and value.dim() >= 3
        and type(value.shape[1]) is int
        and value.shape[1] >= _FEWEST_CHANNELS
        and _fx.memory_order(value) is None
    )


def _permuted_copy(node: fx.Node, order: Sequence[int]) -> fx.Node:
    view = node.graph.call_function(_aten.permute.default, (node, order))
    copy = node.graph.call_function(
        _aten.clone.default, (view,), {"memory_format": torch.contiguous_format}
    )
    value = view.meta["val"] = _fx.traced(node).permute(order)
    copy.meta["val"] = value.new_empty(value.shape)
    return copy


def _receive(placeholder: fx.Node, value: Any, order: Sequence[int]) -> None:
    """The compiler removes the copy, which only eager calls need."""
    users, graph = list(placeholder.users), placeholder.graph
    placeholder.meta["val"] = value
    first_call = next(x for x in graph.nodes if x.op != "placeholder")
    with graph.inserting_before(first_call):
        restored = _permuted_copy(placeholder, _fx.inverse(order))
    for user in users:
        user.replace_input_with(placeholder, restored)
