"""Keeps a trace from the sizes 0 and 1 where the model treats them apart.

PyTorch traces a dynamic size as if it were at least 2, and records no guard for
a branch that this decides. Most such branches only skip work. So the model and
its trace are run at each size that takes another one, and have to agree.
"""

import contextlib
import dataclasses
import inspect
import math
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree

from polyloom import _fx
from polyloom._sizes import expression_of
from polyloom._source import Source
from polyloom._tracer import Comparison, Notes, Request

Sizes = Mapping[Any, int]  # By their SymPy symbols.


def narrow_ranges(
    request: Request, program: ExportedProgram, notes: Notes, source: Source
) -> bool:
    """Returns whether it has changed the ranges of `program`."""
    if not notes.comparisons and not source.signature.strides:
        return False
    examples, ranges = _example_sizes(program), program.range_constraints
    allowed = {x: int(ranges[x].lower) for x in examples if x in ranges}
    prober = _Prober(request, program, notes, source)
    least = {x: prober.least(x, n, examples) for x, n in allowed.items()}
    # A branch may need several sizes to be small.
    for symbol, size in least.items():
        smallest = {x: max(n, 1) for x, n in least.items() if x != symbol}
        least[symbol] = prober.least(symbol, size, {**examples, **smallest})

    narrowed = {x: size for x, size in least.items() if size != allowed[x]}
    for symbol, size in narrowed.items():
        ranges[symbol] = type(ranges[symbol])(size, ranges[symbol].upper)
    if 2 in narrowed.values():  # Few who allow 0 mean to.
        warnings.warn(
            "the model takes another branch where a dynamic size is 1, so "
            "calls need at least 2; compile that size on its own",
            stacklevel=1,
        )
    return bool(narrowed)


class _Prober:
    def __init__(
        self,
        request: Request,
        program: ExportedProgram,
        notes: Notes,
        source: Source,
    ) -> None:
        self._request = request
        self._program = program
        self._comparisons = notes.comparisons
        # At a size of 1, a reshape may give a view in place of a copy.
        self._observes_copies = bool(source.signature.strides)
        self._state = [x for _, x, is_state in source.sdfg.inputs() if is_state]
        self._weights: dict[Any, Any] = program.state_dict | program.constants
        self._verdicts: dict[frozenset[Any], bool] = {}

    def least(self, symbol: Any, allowed: int, usual: Sizes) -> int:
        """The least value of `symbol` from which on the trace holds."""
        for size in reversed(range(allowed, min(2, usual[symbol]))):
            sizes = {**usual, symbol: size}
            if (self._observes_copies and size == 1) or any(
                _flips(x, usual, sizes) for x in self._comparisons
            ):
                key = frozenset(sizes.items())
                if key not in self._verdicts:
                    self._verdicts[key] = self._holds_at(sizes)
                if not self._verdicts[key]:
                    return size + 1
        return allowed

    def _holds_at(self, sizes: Sizes) -> bool:
        program = self._program
        examples, structure = pytree.tree_flatten(program.example_inputs)
        traced = [
            x
            for spec, x in _inputs(program)
            if spec.kind == InputKind.USER_INPUT
        ]
        leaves = [_cut(*x, sizes) for x in zip(examples, traced, strict=True)]
        if self._breaks_a_guard(leaves, structure):  # The library checks them.
            return True
        inputs, written = self._draw(leaves)
        copies = pytree.tree_map_only(
            torch.Tensor, torch.clone, (inputs, written)
        )
        try:
            with torch.no_grad():
                ours, our_nesting = pytree.tree_flatten(
                    (self._run_trace(*copies), copies)
                )
                results = self._run_model(inputs, written, structure)
            if self._observes_copies and self._copies_differ(leaves, structure):
                return False
        except Exception:  # The model may well refuse these sizes.
            return False
        theirs, nesting = pytree.tree_flatten((results, (inputs, written)))
        return our_nesting == nesting and all(map(_is_close, ours, theirs))

    def _breaks_a_guard(self, leaves: list[Any], structure: Any) -> bool:
        args, kwargs = pytree.tree_unflatten(leaves, structure)
        forward = inspect.signature(self._request.module.forward)
        names = {"L": forward.bind(*args, **kwargs).arguments, "math": math}
        with contextlib.suppress(Exception):  # Then it is not known to.
            guards = self._program._guards_code
            return not all(eval(guard, names) for guard in guards)
        return False

    def _copies_differ(self, leaves: list[Any], structure: Any) -> bool:
        args, kwargs = pytree.tree_unflatten(leaves, structure)
        exact, _ = dataclasses.replace(
            self._request, args=args, kwargs=kwargs, dynamic_shapes=None
        ).trace()
        return _copies(self._program) != _copies(exact)

    def _draw(self, leaves: list[Any]) -> tuple[list[Any], dict[str, Any]]:
        """Inputs, and copies of the weights that a call may write to."""
        generator = torch.Generator().manual_seed(0)

        def draw(like: Any) -> Any:
            """Examples are often zeros, on which any two branches agree."""
            if not isinstance(like, torch.Tensor):
                return like
            if not like.is_floating_point():
                return like.clone()
            noise = torch.randn(like.shape, generator=generator, device="cpu")
            return torch.empty_like(like).copy_(noise)

        # Another branch may write to other buffers.
        buffers = self._program.graph_signature.buffers
        written = {x: self._weights[x].clone() for x in buffers}
        written |= {x: draw(self._weights[x]) for x in self._state}
        return list(map(draw, leaves)), written

    def _run_trace(self, inputs: list[Any], written: dict[str, Any]) -> Any:
        weights, rest = self._weights | written, iter(inputs)
        arguments = [
            next(rest)
            if spec.kind == InputKind.USER_INPUT
            else weights[spec.target]
            for spec, _ in _inputs(self._program)
        ]
        results = self._program.graph_module(*arguments)
        return pytree.tree_unflatten(results, self._program.call_spec.out_spec)

    def _run_model(
        self, inputs: list[Any], written: dict[str, Any], structure: Any
    ) -> Any:
        args, kwargs = pytree.tree_unflatten(inputs, structure)
        module = self._request.module
        return torch.func.functional_call(
            module, written, args, kwargs, tie_weights=False
        )


def _inputs(program: ExportedProgram) -> Iterator[tuple[Any, Any]]:
    """The specification and the traced value of each."""
    nodes = program.graph.find_nodes(op="placeholder")
    specs = program.graph_signature.input_specs
    return zip(specs, map(_fx.traced, nodes), strict=True)


def _example_sizes(program: ExportedProgram) -> Sizes:
    return {
        symbol: int(size.node.shape_env.backed_var_to_val[symbol])
        for _, value in _inputs(program)
        for size in getattr(value, "shape", ())
        if isinstance(size, torch.SymInt) and size.node.hint is not None
        for symbol in size.node.expr.free_symbols
    }


def _at(size: Any, sizes: Sizes) -> Any:
    return size.subs(sizes) if hasattr(size, "subs") else size


def _flips(comparison: Comparison, a: Sizes, b: Sizes) -> bool:
    relation, operands = comparison.relation, comparison.operands
    try:
        outcomes = [relation(*(_at(x, at) for x in operands)) for at in (a, b)]
    except (ArithmeticError, TypeError):  # As for a division by the size.
        return True
    return bool(outcomes[0] != outcomes[1])


def _cut(example: Any, traced: Any, sizes: Sizes) -> Any:
    if not isinstance(example, torch.Tensor):
        return example
    shape = (_at(expression_of(size), sizes) for size in traced.shape)
    return example.detach()[tuple(slice(int(size)) for size in shape)].clone()


def _copies(program: ExportedProgram) -> int:
    """The number of calls that may give a view, as reshape does, but do not."""
    return sum(
        _fx.traced(node).untyped_storage()
        is not _fx.traced(node.all_input_nodes[0]).untyped_storage()
        for node in _fx.calls_of(program.graph_module)
        if getattr(node.target, "is_view", False)
        and torch.is_tensor(_fx.traced(node))
    )


def _is_close(a: Any, b: Any) -> bool:
    """Two branches may round differently, so half the digits must agree."""
    if not isinstance(a, torch.Tensor) or not isinstance(b, torch.Tensor):
        return type(a) is type(b) and bool(a == b)
    if a.shape != b.shape or a.dtype != b.dtype:
        return False
    if (are_equal := torch.equal(a, b)) or not a.is_floating_point():
        return are_equal
    tolerance = math.sqrt(torch.finfo(a.dtype).eps)
    typical = float(b.nan_to_num(0, 0, 0).abs().median())
    return torch.allclose(a, b, tolerance, tolerance * typical, equal_nan=True)
