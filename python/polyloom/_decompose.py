"""Replaces calls that the core refuses by PyTorch's own decompositions.

A call is replaced only if all that it becomes is supported. So what runs in
eager, and what an error names, is always an operator of the user's model.
"""

import contextlib
import copy
import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import _decomp, fx
from torch._dispatch.python import enable_python_dispatcher
from torch.fx.experimental.proxy_tensor import make_fx
from torch.fx.experimental.symbolic_shapes import has_free_symbols
from torch.utils import _pytree as pytree

from polyloom import _core, _fx

# These decompositions give other values than eager does.
_INEXACT = ("aten::upsample_nearest", "aten::_upsample_nearest_exact")


def copy_of(module: fx.GraphModule) -> fx.GraphModule:
    """Shares all but the graph."""
    return fx.GraphModule(module, copy.deepcopy(module.graph))


def decompose(module: fx.GraphModule, may_guard: bool) -> dict[fx.Node, str]:
    """Changes `module`, and returns the calls that are still refused.

    `may_guard` is whether anything will check conditions on symbolic sizes that
    are added now. If not, a decomposition that needs one is not used.
    """
    return _Decomposer(may_guard).run(module)


class _Decomposer:
    def __init__(self, may_guard: bool) -> None:
        self._may_guard = may_guard
        self._active: set[Any] = set()
        self._known: dict[str, fx.GraphModule | None] = {}

    def run(self, module: fx.GraphModule) -> dict[fx.Node, str]:
        refused = _fx.unsupported(module)
        changed = False
        for node in refused:
            changed |= self._enter_blocks(node, module)
            if parts := self._decomposition(node):
                _inline(parts, node, module)
                changed = True
        if not changed:
            return refused
        module.recompile()
        return _fx.unsupported(module)

    def _enter_blocks(self, node: fx.Node, module: fx.GraphModule) -> bool:
        entered = False
        for operand in node.all_input_nodes:
            if block := _fx.subgraph(operand):
                block = copy_of(block)
                setattr(module, str(operand.target), block)
                self.run(block)
                entered = True
        return entered

    def _decomposition(self, node: fx.Node) -> fx.GraphModule | None:
        op = node.target
        if not isinstance(op, torch._ops.OpOverload) or op in self._active:
            return None
        key = _key(node)  # Layers repeat, and tracing is slow.
        if key not in self._known:
            self._known[key] = None
            self._active.add(op)
            for rule in _rules(op):
                parts = self._trace(rule, node)
                if parts is not None and self._is_supported(parts):
                    self._known[key] = parts
                    break
            self._active.remove(op)
        return self._known[key]

    def _is_supported(self, parts: fx.GraphModule) -> bool:
        with contextlib.suppress(_core.Error):
            return not self.run(parts)
        return False

    def _trace(
        self, rule: Callable[..., Any], node: fx.Node
    ) -> fx.GraphModule | None:
        """Takes _operands(node), and gives _results(node)."""
        operands, results = _operands(node), _results(node)

        def call(*values: Any) -> list[Any]:
            given = dict(zip(operands, values, strict=True))
            args, kwargs = fx.map_arg(
                (node.args, node.kwargs), lambda x: given.get(x, _fx.traced(x))
            )
            whole = rule(*args, **kwargs)
            parts = [whole if x is node else whole[x.args[1]] for x in results]
            return [
                _conform(part, result, values, node)
                for part, result in zip(parts, results, strict=True)
            ]

        values = [_fx.traced(operand) for operand in operands]
        mode = torch._guards.detect_fake_mode([*values, _fx.traced(node)])
        # Whatever goes wrong, the call stays as it is, and is reported.
        with contextlib.suppress(Exception), self._tracing(mode, values):
            # Tracing would merge operands that are one object.
            values = pytree.tree_map_only(torch.Tensor, torch.detach, values)
            parts: fx.GraphModule = make_fx(call)(*values)
            # A pure call stays pure, so that graphs can be cut anywhere.
            if not _fx.writes(node) and any(map(_fx.writes, parts.graph.nodes)):
                parts = make_fx(torch.func.functionalize(call))(*values)
            parts.graph.eliminate_dead_code()
            return parts
        return None

    @contextlib.contextmanager
    def _tracing(self, mode: Any, values: list[Any]) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(mode)
            stack.enter_context(torch.no_grad())
            stack.enter_context(torch._C._DisableAutocast())
            if has_free_symbols(values):
                stack.enter_context(enable_python_dispatcher())
                if not self._may_guard:
                    stack.enter_context(mode.shape_env.error_on_new_guards())
            yield


def _rules(op: Any) -> Iterator[Callable[..., Any]]:
    """Functions that may compute `op` by other operators."""
    if op.name().startswith(_INEXACT):
        return
    if op._can_decompose():
        yield op.decompose
    if op in _decomp.decomposition_table:
        yield _decomp.decomposition_table[op]
    if op is torch.ops.prims.convert_element_type.default:
        yield lambda x, dtype: x.to(dtype, copy=True)
    elif hasattr(op, "impl_aten"):  # Decompositions end in such primitives.
        yield op.impl_aten
    name = op.overloadpacket.__name__
    if name.endswith("_") and torch.Tag.inplace_view not in op.tags:
        packet = getattr(torch.ops.aten, name[:-1], None)
        pure = getattr(packet, op._overloadname, None)
        if pure is not None and op.namespace == "aten":
            yield lambda x, *args, **kwargs: x.copy_(pure(x, *args, **kwargs))


def _operands(node: fx.Node) -> list[fx.Node]:
    kinds = (torch.Tensor, *_fx.SYMBOLIC)
    return [x for x in node.all_input_nodes if isinstance(_fx.traced(x), kinds)]


def _results(node: fx.Node) -> list[fx.Node]:
    """The nodes that others use."""
    if isinstance(_fx.traced(node), tuple | list):
        return [x for x in node.users if x.target is operator.getitem]
    return [node] if node.users else []


def _key(node: fx.Node) -> str:
    operands = _operands(node)

    def describe(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            layout = value.shape, value.stride(), value.storage_offset()
            return value.dtype, value.device, layout
        return value

    def operand(x: fx.Node) -> Any:
        return operands.index(x) if x in operands else None, _fx.traced(x)

    call = fx.map_arg((node.args, node.kwargs), operand), _fx.traced(node)
    used = [x.args[1] if x is not node else None for x in _results(node)]
    with contextlib.suppress(RuntimeError):  # A sparse tensor has no strides.
        return str((node.target, pytree.tree_map(describe, call), used))
    return node.name


def _conform(
    part: Any, result: fx.Node, operands: tuple[Any, ...], call: fx.Node
) -> Any:
    """Checks what a decomposition gives in the place of `result`."""
    wanted = _fx.traced(result)
    if not isinstance(wanted, torch.Tensor):
        return part
    if part.dtype != wanted.dtype or part.dim() != wanted.dim():
        raise ValueError("the decomposition has another type")
    for size, other in zip(part.shape, wanted.shape, strict=True):
        if type(size) is int and type(other) is int and size != other:
            raise ValueError("the decomposition has another shape")
    # A later write to a new tensor must not reach the operands.
    op: Any = call.target
    may_alias = any(x.alias_info for x in op._schema.returns)
    storages = [x.untyped_storage() for x in operands if torch.is_tensor(x)]
    is_view = any(part.untyped_storage() is storage for storage in storages)
    if is_view and not may_alias and not op._can_decompose():
        return part.clone()
    return part


def _inline(
    parts: fx.GraphModule, node: fx.Node, module: fx.GraphModule
) -> None:
    graph = module.graph
    inputs = parts.graph.find_nodes(op="placeholder")
    copies = dict(zip(inputs, _operands(node), strict=True))
    with graph.inserting_before(node):
        for part in parts.graph.nodes:
            if part.op == "get_attr":
                name = f"_{node.name}{part.target}"
                module.register_buffer(name, _fx.attribute(part))
                copies[part] = graph.get_attr(name)
                copies[part].meta.update(part.meta)
            elif part.op == "call_function":
                copies[part] = graph.node_copy(part, copies.__getitem__)
                for key in ("stack_trace", "nn_module_stack"):
                    if key in node.meta:
                        copies[part].meta[key] = node.meta[key]
    outputs = pytree.tree_leaves(parts.graph.output_node().args)
    for old, output in zip(_results(node), outputs, strict=True):
        new = copies[output] if isinstance(output, fx.Node) else output
        if isinstance(output, fx.Node) and output.op != "placeholder":
            new.meta["val"] = _fx.traced(old)  # With the strides of eager.
        for user in list(old.users):
            user.args, user.kwargs = fx.map_arg(
                (user.args, user.kwargs),
                lambda x: new if x is old else x,  # noqa: B023
            )
        if old is not node:
            graph.erase_node(old)
    graph.erase_node(node)
