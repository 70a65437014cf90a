"""Cuts a functional graph into compiled segments and the eager calls between.

Calls run in stages, the odd ones compiled, each as early as it can. Views and
arithmetic on sizes belong to no stage: they are repeated wherever they are
used. So only whole tensors cross, and a result that is a view of an input or of
another result is a true view, which AOTAutograd relies on. A write to an input
keeps its place among the calls, and is compiled if the call before it is.
"""

import collections
import dataclasses
import operator
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import torch
from torch import fx
from torch.utils import _pytree as pytree

from polyloom import _fx


@dataclasses.dataclass
class Segment:
    inputs: list[fx.Node]
    weights: list[fx.Node]
    calls: list[fx.Node]
    outputs: list[fx.Node] = dataclasses.field(default_factory=list)


def partition(
    module: fx.GraphModule,
    eager: Collection[fx.Node],
    weights: Collection[fx.Node],
    compile_segment: Callable[[Segment], Callable[..., list[Any]]],
) -> fx.GraphModule:
    """Returns a graph that computes the same by calling compiled segments.

    `weights` are the inputs whose values the segments are compiled with.
    """
    for write in filter(_fx.writes_input, module.graph.nodes):
        write.replace_all_uses_with(write.all_input_nodes[0])
    plan = _Plan(module.graph, eager, weights)
    graph = fx.Graph()
    copies: dict[fx.Node, Any] = {}

    def copy(node: fx.Node) -> Any:
        if node not in copies:
            copies[node] = graph.node_copy(node, copy)
        return copies[node]

    for stage, nodes in sorted(plan.stages.items()):
        if segment := plan.segments.get(stage):
            operands = tuple(map(copy, segment.inputs))
            results = graph.call_function(compile_segment(segment), operands)
            for i, node in enumerate(segment.outputs):
                copies[node] = graph.call_function(
                    operator.getitem, (results, i)
                )
            copies.update({x: None for x in nodes if _fx.traced(x) is None})
        else:
            for node in nodes:
                copy(node)
    graph.output(fx.map_arg(module.graph.output_node().args[0], copy))
    return fx.GraphModule(module, graph)


class _Plan:
    def __init__(
        self,
        graph: fx.Graph,
        eager: Collection[fx.Node],
        weights: Collection[fx.Node],
    ) -> None:
        self.stages: dict[int, list[fx.Node]] = collections.defaultdict(list)
        self._eager = eager
        self._weights = weights
        self._repeated: set[fx.Node] = set()
        self._stage_of: dict[fx.Node, int] = {}
        self._position = {node: i for i, node in enumerate(graph.nodes)}
        # For each symbol, the first node that has its value.
        self._sources: dict[Any, fx.Node] = {}
        self._last_eager_stage = 0
        self._last_write_stage = 0
        for node in graph.nodes:
            if node.op != "output":
                self._place(node)

        self.segments = {
            stage: self._segment(nodes)
            for stage, nodes in self.stages.items()
            if stage % 2 == 1
        }
        users = [graph.output_node()] + [
            node
            for stage, nodes in self.stages.items()
            for node in nodes
            if stage % 2 == 0
        ]
        needed = self._closure(users)
        needed.update(*(segment.inputs for segment in self.segments.values()))
        for stage, segment in self.segments.items():
            segment.outputs = [
                node
                for node in self.stages[stage]
                if node in needed and _fx.traced(node) is not None
            ]

    def _place(self, node: fx.Node) -> None:
        stage = max(
            map(self._stage_of.__getitem__, node.all_input_nodes), default=0
        )
        if self._is_repeated(node):
            self._repeated.add(node)
        else:
            is_write = _fx.writes_input(node)
            if is_write:
                stage = max(self.stages)
            elif node.target is not operator.getitem:
                stage = max(stage, self._last_write_stage)
            if node in self._eager or (is_write and stage % 2 == 0):
                # These keep their order, which random numbers depend on.
                stage = max(stage + stage % 2, self._last_eager_stage)
                self._last_eager_stage = stage
            elif (
                node.op != "placeholder" and node.target is not operator.getitem
            ):
                stage |= 1
            if is_write:
                self._last_write_stage = stage
            self.stages[stage].append(node)
        self._stage_of[node] = stage
        for symbol in _shown(node):
            self._sources.setdefault(symbol, node)

    def _is_repeated(self, node: fx.Node) -> bool:
        if node.op == "placeholder" or node in self._eager:
            return False
        if node.target is operator.getitem:
            return node.args[0] in self._repeated
        if isinstance(_fx.traced(node), _fx.SYMBOLIC):
            return torch.Tag.data_dependent_output not in getattr(
                node.target, "tags", ()
            )
        return node.op == "get_attr" or _fx.is_view(node)

    def _closure(self, users: Iterable[fx.Node]) -> set[fx.Node]:
        """The operands of `users`, and of the repeated ones among them."""
        found: set[fx.Node] = set()
        pending = list(users)
        while pending:
            for operand in pending.pop().all_input_nodes:
                if operand not in found and operand in self._repeated:
                    pending.append(operand)
                found.add(operand)
        return found

    def _segment(self, nodes: list[fx.Node]) -> Segment:
        operands = self._closure(nodes)
        calls = {*nodes, *(operands & self._repeated)}
        inputs = {x for x in operands - calls if _fx.traced(x) is not None}
        # A size costs nothing to pass if a tensor has it.
        sizes = {x for x in inputs if isinstance(_fx.traced(x), torch.SymInt)}
        shown = {s for x in inputs - sizes for s in _shown(x)}
        inputs -= {x for x in sizes if set(_used(x)) <= shown}
        for symbol in {s for x in inputs | calls for s in _used(x)}:
            source = self._sources.get(symbol)
            if source and source not in calls and symbol not in shown:
                inputs.add(source)
        ordered = sorted(inputs, key=self._position.__getitem__)
        return Segment(
            [node for node in ordered if node not in self._weights],
            [node for node in ordered if node in self._weights],
            sorted(calls, key=self._position.__getitem__),
        )


def _sizes(value: Any) -> Iterator[Any]:
    """The SymPy expressions of a value, or of its shape."""
    for size in value.shape if isinstance(value, torch.Tensor) else [value]:
        if isinstance(size, torch.SymInt):
            yield size.node.expr


def _shown(node: fx.Node) -> list[Any]:
    return [size for size in _sizes(_fx.traced(node)) if size.is_Symbol]


def _used(node: fx.Node) -> list[Any]:
    return [
        symbol
        for value in pytree.tree_leaves(_fx.traced(node))
        for size in _sizes(value)
        for symbol in size.free_symbols
    ]
