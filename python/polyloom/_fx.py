"""Transcribes FX nodes, of an export or of torch.compile, for the core."""

import contextlib
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch.utils import _pytree as pytree

from polyloom import _arrays, _core
from polyloom._sizes import Sizes, example

Weights = Mapping[fx.Node, tuple[str, torch.Tensor]]  # With their labels.
Copy = Callable[[torch.Tensor], _core.Array]
SYMBOLIC = (torch.SymInt, torch.SymBool, torch.SymFloat)


def traced(node: fx.Node) -> Any:
    """The fake tensor, symbolic number or tuple of them that a node gives."""
    return node.meta.get("val")


def attribute(node: fx.Node) -> Any:
    """What a get_attr node stands for."""
    return operator.attrgetter(str(node.target))(node.graph.owning_module)


def operator_name(node: fx.Node) -> str:
    """As in "relu", "add.Tensor", "cond" and "_operator.mul"."""
    target = node.target
    if isinstance(target, torch._ops.OpOverload):
        name = f"torch.ops.{target}".removesuffix(".default")
        return name.removeprefix("torch.ops.aten.")
    if isinstance(target, torch._ops.HigherOrderOperator):
        return str(target.__name__)
    if isinstance(target, str):
        return target
    return f"{target.__module__}.{target.__name__}"


def is_view(node: fx.Node) -> bool:
    """Whether its result lies in the memory of an operand."""
    target = node.target
    return target is torch.ops.aten._unsafe_view.default or getattr(
        target, "is_view", False
    )


def writes(node: fx.Node) -> bool:
    op = node.target
    return isinstance(op, torch._ops.OpOverload) and op._schema.is_mutable


def writes_input(node: fx.Node) -> bool:
    """AOTAutograd ends a graph with such calls."""
    return writes(node) and node.all_input_nodes[0].op == "placeholder"


def location(node: fx.Node) -> tuple[str, int, str]:
    """The user's file and line, and the name of the module there."""
    modules = list(node.meta.get("nn_module_stack", {}).values())
    return _core.parse_location(
        node.meta.get("stack_trace") or "",
        f",{modules[-1][0]}," if modules else "",
        node.name,
    )


def _origin(node: fx.Node) -> str:
    """The operator that run_decompositions() has made a node from, if any."""
    name, history = "", node.meta.get("from_node")
    while history:
        if history[-1].target.startswith("aten."):
            name = history[-1].target
        history = history[-1].from_node
    return name.removeprefix("aten.").removesuffix(".default")


def memory_order(tensor: Any) -> list[int] | None:
    """The axes from outermost to innermost, unless that is their own order."""
    if not isinstance(tensor, torch.Tensor) or tensor.layout != torch.strided:
        return None
    strides = [example(stride) for stride in tensor.stride()]
    axes = [
        axis
        for axis, size in enumerate(tensor.shape)
        if example(size) > 1 and strides[axis] > 0
    ]
    moved = dict(
        zip(axes, sorted(axes, key=lambda axis: -strides[axis]), strict=True)
    )
    order = [moved.get(axis, axis) for axis in range(tensor.dim())]
    return None if order == sorted(order) else order


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def _dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _why_unstorable(value: Any) -> str | None:
    if not isinstance(value, torch.Tensor):
        return None
    if value.layout != torch.strided or value.is_nested:
        return "sparse and nested tensors are not supported"
    if (name := _dtype_name(value.dtype)) not in _core.DTYPES:
        return f"the type {name} is not supported"
    return None


class Transcript:
    """The core's graph of some nodes.

    An int that the calls use but do not define is taken by its formula.

    Args:
      inputs: nodes of tensors and symbolic numbers, in the library's order.
      weights: nodes of known tensors, besides those of get_attr.
      calls: nodes in the order in which they run.
      ranges: of sizes; by default those that tracing knows.
      guards: conditions on sizes, in Python.
      as_stored: whether inputs and outputs pass permuted by memory_order(), so
        that transposed and channels-last tensors need no copy.
      copy: gives the elements of a weight.
    """

    def __init__(
        self,
        inputs: Sequence[fx.Node],
        weights: Weights,
        calls: Sequence[fx.Node],
        *,
        ranges: Mapping[Any, Any] | None = None,
        guards: Iterable[str] = (),
        as_stored: bool = False,
        copy: Copy = _arrays.to_core,
    ) -> None:
        self.graph = _core.Graph()
        self._as_stored = as_stored
        self._copy = copy
        self._sizes = Sizes()
        # Of nodes, and for those of tuples in lists.
        self._names: dict[fx.Node, Any] = {}
        self._positions: dict[int, fx.Node] = {}
        self._calls = calls
        self._block_count = 0

        declarations = [self._declare(node) for node in inputs]
        self._sizes.constrain(ranges, guards)
        self.graph.set_guards(self._sizes.symbols)
        for node, name in zip(inputs, declarations, strict=True):
            self._add_input(node, name)
        self._add_weights(weights)
        for node in calls:
            if call := self._call(node, ""):
                self._positions[self.graph.add_call(call)] = node

    def add_output(self, value: Any) -> None:
        """Requires a node or a number."""
        argument = self._argument(value)
        if isinstance(value, fx.Node) and (order := self._order(value)):
            name = f"{value.name}:result"
            self._permute(argument, order, name)
            argument = _core.Argument.tensor(name)
        self.graph.add_output(argument)

    def add_update(self, target: fx.Node, value: fx.Node) -> None:
        self.graph.add_update(self._names[target], self._names[value])

    def unsupported(self) -> dict[fx.Node, str]:
        """The calls that the core refuses, and why."""
        reasons = {
            self._positions[position]: reason
            for position, reason in self.graph.find_unsupported().items()
            if position in self._positions
        }
        # The core names only the first call that has a type which it lacks.
        for node in self._positions.values():
            values = [traced(x) for x in (node, *node.all_input_nodes)]
            for value in pytree.tree_leaves(values):
                if reason := _why_unstorable(value):
                    reasons[node] = reason
        return reasons

    def _order(self, node: fx.Node) -> list[int] | None:
        return memory_order(traced(node)) if self._as_stored else None

    def _permute(self, tensor: Any, order: list[int], result: str) -> None:
        arguments = {"self": tensor, "dims": order}
        self.graph.add_call(_core.Call("permute", arguments, [result]))

    @staticmethod
    def _is_size(value: Any) -> bool:
        return isinstance(value, torch.SymInt) and bool(
            value.node.expr.is_Symbol
            and value.node.shape_env.bound_sympy(value.node.expr).lower >= 0
        )

    def _declare(self, node: fx.Node) -> str:
        """Returns the name of the library's input for `node`."""
        value = traced(node)
        if isinstance(value, torch.Tensor):
            name = f"{node.name}:stored" if self._order(node) else node.name
            self._sizes.add_input(name, value.shape)
            return name
        name = f"{node.name}:value"
        if self._is_size(value):
            self._sizes.add_input(name, [value, 0])
        elif isinstance(value, torch.SymInt):
            self._sizes.make_data(value)
        return name

    def _add_input(self, node: fx.Node, name: str) -> None:
        value = traced(node)
        self.graph.add_input(name)
        self._names[node] = node.name
        if isinstance(value, torch.Tensor):
            order = self._order(node)
            self._add_input_meta(name, value, order or range(value.dim()))
            if order:
                self._add_meta(node.name, value)
                stored = _core.Argument.tensor(name)
                self._permute(stored, inverse(order), node.name)
        elif self._is_size(value):
            size = self._sizes.formula(value)
            self.graph.add_meta(name, "bool", [size, 0], [1, 1], 0, "cpu")
            self.graph.add_integer(node.name, size)
        else:
            dtype = (
                "bool"
                if isinstance(value, bool | torch.SymBool)
                else "float64"
                if isinstance(value, float | torch.SymFloat)
                else "int64"
            )
            self.graph.add_meta(name, dtype, [], [], 0, "cpu")
            self._add_meta(node.name, value)
            arguments = {"self": _core.Argument.tensor(name)}
            self.graph.add_call(_core.Call("item", arguments, [node.name]))

    def _add_input_meta(
        self, name: str, tensor: torch.Tensor, order: Iterable[int]
    ) -> None:
        if reason := _why_unstorable(tensor):
            self.graph.refuse_meta(name, reason)
            return
        shape = [self._sizes.formula(tensor.shape[axis]) for axis in order]
        try:
            strides = [self._sizes.formula(tensor.stride(i)) for i in order]
            offset = self._sizes.formula(tensor.storage_offset())
        except _core.Error:
            # They have symbols of their own, which only as_strided can observe.
            if any("as_strided" in str(x.target) for x in self._calls):
                raise
            strides, offset = [1] * len(shape), 0
            for axis in reversed(range(len(shape) - 1)):
                strides[axis] = strides[axis + 1] * shape[axis + 1]
        dtype, device = _dtype_name(tensor.dtype), str(tensor.device)
        self.graph.add_meta(name, dtype, shape, strides, offset, device)

    def _add_meta(self, name: str, value: Any) -> None:
        """What has no formula is left out, and the core works it out."""
        formula = self._sizes.formula
        with contextlib.suppress(_core.Error):
            if reason := _why_unstorable(value):
                self.graph.refuse_meta(name, reason)
            elif isinstance(value, torch.Tensor):
                self.graph.add_meta(
                    name,
                    _dtype_name(value.dtype),
                    [formula(size) for size in value.shape],
                    [formula(stride) for stride in value.stride()],
                    formula(value.storage_offset()),
                    str(value.device),
                )
            elif isinstance(value, torch.SymInt):
                self.graph.add_integer(name, formula(value))

    def _add_weights(self, weights: Weights) -> None:
        """Tied weights become one."""
        storages: dict[int, dict[Any, list[fx.Node]]] = {}
        for node, (label, tensor) in weights.items():
            self._names[node] = node.name
            self._add_meta(node.name, traced(node))
            if _why_unstorable(tensor):  # Its users get the reason.
                self._add_weight([node.name], label, tensor, False)
                continue
            layout = tensor.dtype, tensor.shape, tensor.stride()
            views = storages.setdefault(tensor.untyped_storage()._cdata, {})
            views.setdefault((tensor.data_ptr(), layout), []).append(node)
        for views in storages.values():
            for nodes in views.values():
                label, tensor = weights[nodes[0]]
                overlaps = any(
                    _arrays.overlap(tensor, weights[others[0]][1])
                    for others in views.values()
                    if others is not nodes
                )
                names = [node.name for node in nodes]
                self._add_weight(names, label, tensor, overlaps)

    def _add_weight(
        self, names: list[str], label: str, tensor: torch.Tensor, overlaps: bool
    ) -> None:
        copy = self._copy  # The graph must not refer back to this object.

        def load() -> _core.Array:
            with torch._subclasses.fake_tensor.unset_fake_temporarily():
                return copy(tensor)

        self.graph.add_weight(names, label, load, overlaps)

    def _define(self, name: str, value: Any, results: list[str]) -> Any:
        """Names the parts of a value, and appends their names to `results`."""
        if isinstance(value, tuple | list):
            return [
                self._define(f"{name}.{i}", part, results)
                for i, part in enumerate(value)
            ]
        self._add_meta(name, value)
        results.append(name)
        return name

    def _call(self, node: fx.Node, scope: str) -> _core.Call | None:
        """None for a node that only names something."""
        if node.op == "get_attr":
            return None
        if node.target is operator.getitem:
            whole, index = node.args
            if isinstance(whole, fx.Node) and isinstance(index, int):
                parts = self._names.get(whole)
                if isinstance(parts, list):
                    self._names[node] = parts[index]
                    return None
        arguments, positional, blocks = dict(node.kwargs), [], []
        if isinstance(node.target, torch._ops.OpOverload):
            names = (x.name for x in node.target._schema.arguments)
            arguments.update(zip(names, node.args, strict=False))
        else:
            for value in node.args:
                if module := subgraph(value):
                    blocks.append(self._block(module))
                else:
                    positional.append(value)
        operands = {name: self._argument(x) for name, x in arguments.items()}
        results: list[str] = []
        if (value := traced(node)) is not None:
            self._names[node] = self._define(scope + node.name, value, results)
        return _core.Call(
            operator_name(node),
            operands,
            results,
            self._argument(positional),
            blocks,
            location=location(node),
            origin=_origin(node),
        )

    def _block(self, module: fx.GraphModule) -> _core.Block:
        self._block_count += 1
        scope = f"block{self._block_count}."
        parameters: list[str] = []
        calls, results = [], []
        for node in module.graph.nodes:
            if node.op == "placeholder":
                name = scope + node.name
                self._names[node] = self._define(name, traced(node), parameters)
            elif node.op == "output":
                results = self._argument(pytree.tree_leaves(node.args))
            elif call := self._call(node, scope):
                calls.append(call)
        return _core.Block(parameters, calls, results)

    def _argument(self, value: Any) -> Any:
        if isinstance(value, fx.Node):
            return self._use(value)
        if isinstance(value, tuple | list):
            return [self._argument(element) for element in value]
        if isinstance(value, torch.dtype):
            return _core.Argument.dtype(_dtype_name(value))
        if isinstance(value, torch.device | torch.layout | torch.memory_format):
            return str(value)
        return value

    def _use(self, node: fx.Node) -> Any:
        if node.op == "get_attr" and node not in self._names:
            tensor = attribute(node)
            if not isinstance(tensor, torch.Tensor):
                return _core.Argument.unknown(f"{node.name} is not a tensor")
            self._names[node] = name = f"{node.name}:{len(self._names)}"
            self._add_meta(name, tensor)
            self._add_weight([name], node.name, tensor, False)
        value = attribute(node) if node.op == "get_attr" else traced(node)
        if node in self._names and value is not None:
            return self._named(self._names[node], value)
        if isinstance(value, torch.SymInt):
            with contextlib.suppress(_core.Error):
                return self._sizes.formula(value)
        return self._argument(value)

    def _named(self, name: Any, value: Any) -> Any:
        if isinstance(name, list):
            return list(map(self._named, name, value))
        if isinstance(value, torch.Tensor):
            return _core.Argument.tensor(name)
        return _core.Argument.value(name)


def subgraph(value: Any) -> fx.GraphModule | None:
    """The graph that an argument of a higher-order operator names."""
    if isinstance(value, fx.Node) and value.op == "get_attr":
        module = attribute(value)
        if isinstance(module, fx.GraphModule):
            return module
    return None


def unsupported(module: fx.GraphModule) -> dict[fx.Node, str]:
    """The calls of a whole graph that the core refuses, and why."""
    inputs = [
        node
        for node in module.graph.find_nodes(op="placeholder")
        if isinstance(traced(node), (torch.Tensor, *SYMBOLIC))
    ]
    transcript = Transcript(inputs, {}, calls_of(module))
    # Of some calls, only certain results are refused.
    for output in module.graph.output_node().all_input_nodes:
        transcript.add_output(output)
    return transcript.unsupported()


def calls_of(module: fx.GraphModule) -> list[fx.Node]:
    return [node for node in module.graph.nodes if node.op.startswith("call")]
