"""What torch.compile does otherwise for tensors on a GPU."""

import contextlib
import math
import operator
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import statically_known_true

from polyloom import _fx
from polyloom._options import Tf32
from polyloom._sizes import example

_aten = torch.ops.aten

_ATTENTIONS = (
    _aten._scaled_dot_product_cudnn_attention.default,
    _aten._scaled_dot_product_efficient_attention.default,
    _aten._scaled_dot_product_flash_attention.default,
)
_ATTENTION_GRADIENTS = (
    _aten._scaled_dot_product_cudnn_attention_backward.default,
    _aten._scaled_dot_product_efficient_attention_backward.default,
    _aten._scaled_dot_product_flash_attention_backward.default,
)
# On an H100 PyTorch's attention is the faster one. Up to so many scores,
# cutting the graph would cost more than the difference.
_MOST_SCORES = 1 << 20
# Of multiply-adds, from which cuDNN gains more than a cut costs.
_LEAST_WORK = 1 << 26


def tf32_of_torch() -> Tf32:
    """Where eager PyTorch would now round to TF32."""
    backends: Any = torch.backends
    products = backends.cuda.matmul.fp32_precision == "tf32"
    if backends.cudnn.conv.fp32_precision == "tf32":
        return products or "convolutions"
    return products and "products"


def convolves(calls: list[fx.Node]) -> bool:
    return any(x.target is _aten.convolution.default for x in calls)


def leave_to_torch(module: fx.GraphModule) -> set[fx.Node]:
    """Changes `module`, and returns the calls whose own kernels are faster."""
    left = set()
    for node in _fx.calls_of(module):
        if node.target in _ATTENTIONS + _ATTENTION_GRADIENTS:
            if _is_plain(node) and _is_small(node):
                _drop_bookkeeping(node)
            else:
                left.add(node)
        elif _is_large_backward_convolution(node):
            left.add(node)
    module.recompile()
    return left


def _arguments(node: fx.Node) -> dict[str, Any]:
    """Those that are given, by name."""
    op: Any = node.target
    names = (argument.name for argument in op._schema.arguments)
    return dict(zip(names, node.args, strict=False)) | dict(node.kwargs)


def _shapes(node: fx.Node) -> list[Any]:
    given = _arguments(node)
    return [_fx.traced(given[name]).shape for name in ("query", "key")]


def _is_plain(node: fx.Node) -> bool:
    """Whether the core has this attention."""
    given = _arguments(node)
    query, key = _shapes(node)
    is_square = statically_known_true(query[-2] == key[-2])
    return (
        not given.get("dropout_p")
        and (not given.get("is_causal") or is_square)
        and not any(given.get("grad_input_mask", [])[3:])
    )


def _is_small(node: fx.Node) -> bool:
    query, key = _shapes(node)
    sizes = [*query[:-1], key[-2]]
    return (
        all(isinstance(size, int) for size in sizes)
        and math.prod(sizes) <= _MOST_SCORES
    )


def _drop_bookkeeping(node: fx.Node) -> None:
    """Rids it of its dropout's seeds, which are traced without a device."""
    given = _arguments(node)
    if node.target in _ATTENTION_GRADIENTS:
        seeds = {"philox_seed": None, "philox_offset": None}
        node.args, node.kwargs = (), given | seeds
        return
    node.meta["val"] = _fx.traced(node)[:2]
    device = _fx.traced(given["query"]).device
    for user in list(node.users):
        assert user.target is operator.getitem
        if user.args[1] in (0, 1):
            continue
        with node.graph.inserting_before(user):
            stand_in = _stand_in(node.graph, _fx.traced(user), device)
        for reader in list(user.users):
            inputs = {x: x for x in reader.all_input_nodes} | {user: stand_in}
            reader.args, reader.kwargs = fx.map_arg(
                (reader.args, reader.kwargs), inputs.__getitem__
            )
        node.graph.erase_node(user)


def _stand_in(graph: fx.Graph, value: Any, device: torch.device) -> Any:
    if isinstance(value, torch.SymInt):
        return graph.materialize_symints([value])[0]
    if not isinstance(value, torch.Tensor):
        return value
    kind: Any = {"dtype": value.dtype, "device": device}
    shape = graph.materialize_symints(value.shape)
    zeros = graph.call_function(_aten.zeros.default, (shape,), kind)
    with torch._guards.detect_fake_mode([value]) or contextlib.nullcontext():
        zeros.meta["val"] = _aten.zeros.default(value.shape, **kind)
    return zeros


def _is_large_backward_convolution(node: fx.Node) -> bool:
    if node.target is _aten.convolution_backward.default:
        image = "input" if _arguments(node)["transposed"] else "grad_output"
    elif node.target is _aten.convolution.default:
        image = "input" if _arguments(node)["transposed"] else ""
    else:
        return False
    if not image:
        return False
    x, weight = (_fx.traced(_arguments(node)[k]) for k in (image, "weight"))
    work = math.prod([example(size) for size in (*x.shape, *weight.shape[1:])])
    return bool(x.is_cuda and work >= _LEAST_WORK)
