"""What torch.compile does otherwise for tensors on a GPU."""

import math
import operator
from typing import Any

import torch
from torch import fx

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
# No GPU has timed our attention against PyTorch's. Up to so many scores,
# cutting the graph would cost more than any difference.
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
        if node.target in _ATTENTIONS and _is_small_inference(node):
            _make_plain(node)
        elif (
            node.target in _ATTENTIONS + _ATTENTION_GRADIENTS
            or _is_large_backward_convolution(node)
        ):
            left.add(node)
    module.recompile()
    return left


def _arguments(node: fx.Node) -> dict[str, Any]:
    """Those that are given, by name."""
    op: Any = node.target
    names = (argument.name for argument in op._schema.arguments)
    return dict(zip(names, node.args, strict=False)) | dict(node.kwargs)


def _is_small_inference(node: fx.Node) -> bool:
    given = _arguments(node)
    query, key = (_fx.traced(given[name]).shape for name in ("query", "key"))
    sizes = [*query[:-1], key[-2]]
    return (
        all(isinstance(size, int) for size in sizes)
        and math.prod(sizes) <= _MOST_SCORES
        and not given.get("dropout_p")
        # Otherwise they differ in where the diagonal is.
        and (not given.get("is_causal") or query[-2] == key[-2])
        and all(
            user.target is operator.getitem and user.args[1] == 0
            for user in node.users
        )
    )


def _make_plain(node: fx.Node) -> None:
    given = _arguments(node)
    operands = [given[name] for name in ("query", "key", "value")]
    node.target = _aten.scaled_dot_product_attention.default
    node.args = (*operands, given.get("attn_bias"))
    node.kwargs = {
        "is_causal": given.get("is_causal", False),
        "scale": given.get("scale"),
        "enable_gqa": True,
    }
    node.meta["val"] = _fx.traced(node)[0]
    for user in list(node.users):
        user.replace_all_uses_with(node)
        node.graph.erase_node(user)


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
