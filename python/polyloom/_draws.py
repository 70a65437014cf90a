"""Lets PyTorch draw a graph's random numbers ahead of the compiled call.

Most draws depend on shapes alone. Once they take those from the graph's inputs,
nothing compiled has to run before them, so they cut no graph in two. They keep
their order, and so give what eager gives.
"""

import operator
from typing import Any

import torch
from torch import fx
from torch._inductor import config as inductor_config
from torch._prims_common import is_contiguous_or_false
from torch.fx.experimental.symbolic_shapes import (
    free_unbacked_symbols,
    statically_known_true,
)

from polyloom import _fx

_aten = torch.ops.aten

# These overwrite their first operand, or a copy of it.
_FILLS = {
    _aten.bernoulli.p: _aten.bernoulli_.float,
    _aten.cauchy.default: _aten.cauchy_.default,
    _aten.exponential.default: _aten.exponential_.default,
    _aten.geometric.default: _aten.geometric_.default,
    _aten.log_normal.default: _aten.log_normal_.default,
    _aten.normal_functional.default: _aten.normal_.default,
    _aten.random.default: _aten.random_.default,
    _aten.random.to: _aten.random_.to,
    getattr(_aten.random, "from"): getattr(_aten.random_, "from"),
    _aten.uniform.default: _aten.uniform_.default,
}
_LIKES = _aten.rand_like, _aten.randn_like, _aten.randint_like


def keeping_unused() -> Any:
    """A context for tracing: later draws depend on one that nothing uses."""
    return inductor_config.patch(fallback_random=True)


def hoist(module: fx.GraphModule, is_backward: bool) -> set[fx.Node]:
    """Changes `module`, and returns the calls that PyTorch makes ahead."""
    graph = module.graph
    # AOTAutograd copies the draws that it has to keep into both passes.
    other_pass = "is_forward" if is_backward else "is_backward"
    graph.eliminate_dead_code(
        lambda x: x.is_impure(x.meta.get("partitioner_tag") != other_pass)
    )
    ahead: set[fx.Node] = set()
    for node in _fx.calls_of(module):
        tags = getattr(node.target, "tags", ())
        if torch.Tag.nondeterministic_seeded not in tags:
            continue
        with graph.inserting_before(node):
            if node.target is _aten.native_dropout.default:
                ahead.update(_split_dropout(node))
            else:
                ahead.update(_detach(node))
    module.recompile()
    return ahead


def _split_dropout(node: fx.Node) -> list[fx.Node]:
    """Into the draw of a mask, and a product with it."""
    x: Any
    x, p, train = node.args
    like = _fx.traced(x)
    if not (_is_known(x) and isinstance(p, float)) or p == 0 or train is False:
        return []
    y, kept = _fx.traced(node)
    if like.is_cpu:
        room = _empty(node.graph, kept)
        fill = (
            (_aten.bernoulli_.float, 1 - p) if p < 1 else (_aten.zero_.default,)
        )
        draw = mask = _call(node, kept, fill[0], room, *fill[1:])
    elif not _is_like_new(x):
        # On a GPU, the mask also depends on how the operand lies.
        return [node]
    else:
        room = _empty(node.graph, like)
        draw = _call(node, (y, kept), node.target, room, p, train)
        mask = _call(node, kept, operator.getitem, draw, 1)
    scale = 1 / (1 - p) if p < 1 else 0.0
    results = (
        _call(node, y, _aten.native_dropout_backward.default, x, mask, scale),
        mask,
    )
    for user in list(node.users):
        assert user.target is operator.getitem and isinstance(user.args[1], int)
        user.replace_all_uses_with(results[user.args[1]])
        node.graph.erase_node(user)
    node.graph.erase_node(node)
    return [room, draw]


def _detach(node: fx.Node) -> list[fx.Node]:
    """Gives a draw operands that follow from the sizes of the inputs."""
    op: Any = node.target
    has_model = op in _FILLS or op.overloadpacket in _LIKES
    model: Any = node.args[0] if has_model else None
    rest = node.args[has_model:], node.kwargs
    sizes: list[fx.Node] = []
    fx.map_arg(rest, sizes.append)
    if not _is_known(node) or not all(
        isinstance(_fx.traced(x), torch.SymInt) and _is_known(x) for x in sizes
    ):
        return []
    formulas = node.graph.materialize_symints(list(map(_fx.traced, sizes)))
    known: dict[fx.Node, Any] = dict(zip(sizes, formulas, strict=True))
    args, kwargs = fx.map_arg(rest, known.__getitem__)
    if not has_model:
        node.args, node.kwargs = args, kwargs
        return [node]

    # Numbers fill a tensor in the order of its memory, which a draw in place
    # may have lost when it was made pure.
    result = like = _fx.traced(node)
    if op is _aten.bernoulli.p and _user_function(node) != "bernoulli":
        like = torch.empty_like(_fx.traced(model))
    room = _empty(node.graph, like)
    draw = _call(node, like, _FILLS.get(op, op), room, *args, **kwargs)
    if _fx.memory_order(like) == _fx.memory_order(result):
        node.replace_all_uses_with(draw)
        node.graph.erase_node(node)
    else:
        node.target, node.args = _aten.clone.default, (draw,)
        node.kwargs = {"memory_format": torch.contiguous_format}
    return [room, draw]


def _is_like_new(node: fx.Node) -> bool:
    """Whether it is dense, and starts where a new tensor would."""
    value = _fx.traced(node)
    while _fx.is_view(node) and isinstance(node.args[0], fx.Node):
        node = node.args[0]
    return (
        node.op != "placeholder"
        and statically_known_true(value.storage_offset() == 0)
        and is_contiguous_or_false(
            value.permute(_fx.memory_order(value) or list(range(value.dim())))
        )
    )


def _user_function(node: fx.Node) -> str:
    _, function = node.meta.get("source_fn_stack", [("", "")])[-1]
    return str(getattr(function, "__name__", function))


def _is_known(node: fx.Node) -> bool:
    """Whether its sizes depend on no values."""
    return not free_unbacked_symbols(_fx.traced(node))


def _empty(graph: fx.Graph, like: torch.Tensor) -> fx.Node:
    order = _fx.memory_order(like) or list(range(like.dim()))
    node = graph.call_function(
        _aten.empty_permuted.default,
        (graph.materialize_symints(like.shape), order),
        {"dtype": like.dtype, "device": like.device},
    )
    node.meta["val"] = like
    return node


def _call(
    origin: fx.Node, value: Any, op: Any, /, *args: Any, **kwargs: Any
) -> fx.Node:
    node = origin.graph.call_function(op, args, kwargs)
    node.meta = origin.meta | {"val": value}
    return node
