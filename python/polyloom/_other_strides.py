"""Finds the inputs whose strides a model observes without leaving a trace.

A contiguous() that has nothing to do is not recorded, nor is a branch on
is_contiguous(). Most such calls are harmless. Tracing again, as if the strides
were others, tells which are.
"""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import torch
from torch import fx
from torch.export import ExportedProgram

from polyloom import _fx
from polyloom._tracer import Notes, Request

_MOST_QUESTIONS = 3  # Each doubles the number of traces.

_aten = torch.ops.aten
_SAME_ELEMENTS = _aten.alias.default, _aten.contiguous.default


def observed_inputs(
    request: Request,
    program: ExportedProgram,
    notes: Notes,
    observed_by: Callable[[ExportedProgram], Collection[int]],
) -> set[int]:
    """`observed_by` gives the inputs that the calls of a program observe."""
    observed: set[int] = set()
    for other in _other_traces(request, notes):
        if other is None or not _are_alike(program, other):
            return observed.union(observed_by(request.trace(pins=True)[0]))
        observed.update(observed_by(other))
    return observed


def _other_traces(
    request: Request, notes: Notes
) -> Iterator[ExportedProgram | None]:
    """One for each set of answers, or None for one that cannot be had."""
    questions = list(notes.questions)
    choice = 0 if notes.writes_idle_copy else 1
    while choice < 2 ** len(questions):
        if len(questions) > _MOST_QUESTIONS:
            yield None
            return
        flipped = [x for i, x in enumerate(questions) if choice >> i & 1]
        try:
            program, more = request.trace(flipped=flipped)
        except Exception:  # The model may well refuse such strides.
            yield None
            return
        yield program
        questions += [x for x in more.questions if x not in questions]
        choice += 1


def _are_alike(a: ExportedProgram, b: ExportedProgram) -> bool:
    """Whether they differ at most in which tensors share memory."""
    return (
        _outline(a.graph_module) == _outline(b.graph_module)
        and a.call_spec == b.call_spec
        and a.range_constraints == b.range_constraints
        and a.constants.keys() == b.constants.keys()
        and all(torch.equal(x, b.constants[k]) for k, x in a.constants.items())
    )


def _outline(module: fx.GraphModule) -> list[Any]:
    lines: list[Any] = []
    names: dict[fx.Node, Any] = {}
    for node in module.graph.nodes:
        operands = fx.map_arg((node.args, node.kwargs), names.__getitem__)
        target = node.target
        if block := _fx.subgraph(node):
            target = str(_outline(block))
        elif target is _aten.view.default:
            target = _aten.reshape.default
        if target not in _SAME_ELEMENTS:
            lines.append((target, str(operands)))
        is_operand = target in _SAME_ELEMENTS or _returns_its_operand(node)
        names[node] = (
            names[node.all_input_nodes[0]]
            if is_operand
            else ("line", len(lines))
        )
    return lines


def _returns_its_operand(node: fx.Node) -> bool:
    """Tracing then gives the operand the name of the call."""
    if not node.all_input_nodes or not isinstance(
        node.target, torch._ops.OpOverload
    ):
        return False
    schema = node.target._schema
    written = schema.arguments[0].alias_info
    if written is not None and written.is_write:
        return True
    return bool(
        schema.name == "aten::to"
        and _fx.traced(node).dtype == _fx.traced(node.all_input_nodes[0]).dtype
    )
