"""torch.compile(backend="polyloom"), which PyTorch finds by its entry point."""

import contextlib
import dataclasses
import functools
import operator
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch._aot_autograd import descriptors
from torch.fx.experimental.symbolic_shapes import has_free_symbols
from torch.utils import _pytree as pytree

from polyloom import (
    _aliasing,
    _core,
    _decompose,
    _draws,
    _fx,
    _gpu,
    _graph_cache,
    _progress,
    _saved_layouts,
    _segment,
    _weights,
)
from polyloom._freeze import FrozenGraph
from polyloom._options import FallbackWarning, Options
from polyloom._partition import partition

Function = Callable[..., Any]


def backend(
    module: fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,  # Inductor's presets mean nothing here.
    name: str | None = None,  # PyTorch itself labels its logs with it.
) -> Function:
    settings = dict(options or {})
    known = ["fallback", "freeze", *vars(Options())]
    if unknown := settings.keys() - known:
        raise ValueError(f"{sorted(unknown)} are not among the options {known}")
    fallback = settings.pop("fallback", True)
    freeze = settings.pop("freeze", False)
    if any(getattr(value, "is_cuda", False) for value in example_inputs):
        settings.setdefault("target", "cuda")
    compiler = _Compiler(
        Options(**settings), fallback, freeze, _weight_positions(module)
    )
    if compiler.options.narrows_weights and not freeze:
        raise ValueError('weights are narrowed only with "freeze": True')
    with (
        _progress.shown("tracing"),
        _draws.keeping_unused(),
        _nearest_resize_kept_whole(),
        compiler.looking_up(module, example_inputs),
    ):
        compiled: Function = aot_autograd(
            fw_compiler=compiler.forward,
            bw_compiler=compiler.backward,
            inference_compiler=compiler.inference,
            partition_fn=_saved_layouts.partition,
            keep_inference_input_mutations=True,
        )(module, example_inputs)
    return compiler.guard_overlaps(compiled, module, example_inputs)


def _weight_positions(module: fx.GraphModule) -> list[int]:
    """Which inputs of Dynamo's graph are parameters and buffers."""
    return [
        position
        for position, node in enumerate(
            module.graph.find_nodes(op="placeholder")
        )
        if any(
            kind in str(getattr(node, "_dynamo_source", ""))
            for kind in ("'_parameters'", "'_buffers'")
        )
        or isinstance(node.meta.get("example_value"), torch.nn.Parameter)
    ]


@contextlib.contextmanager
def _nearest_resize_kept_whole() -> Iterator[None]:
    """AOTAutograd's decomposition picks other pixels than eager does."""
    rules: Any = torch._decomp.decompositions

    def resize(op: Any, x: Any, size: Any, scales: Any) -> Any:
        shape = rules.upsample_compute_output_size(x.shape, size, scales)
        return op(x, shape, *(scales or ()))

    def gradient_like(grad: Any, _: Any, shape: Any, *scales: Any) -> Any:
        return grad.new_empty(shape)

    keys = torch._C.DispatchKey
    saved = {}
    for name in ("upsample_nearest", "_upsample_nearest_exact"):
        for rank in (1, 2, 3):
            packet = getattr(torch.ops.aten, f"{name}{rank}d")
            backward = getattr(torch.ops.aten, f"{name}{rank}d_backward")
            for op in (packet.default, packet.vec, backward.default):
                saved[op] = dict(op.py_kernels)
                op._dispatch_cache.clear()
            # PyTorch's own takes no symbolic sizes, but for images.
            backward.default.py_kernels.setdefault(keys.Meta, gradient_like)
            for key in (keys.Autograd, keys.CompositeImplicitAutograd):
                packet.default.py_kernels.pop(key, None)
                packet.vec.py_kernels[key] = functools.partial(
                    resize, packet.default
                )
    try:
        yield
    finally:
        for op, kernels in saved.items():
            op.py_kernels.update(kernels)
            op._dispatch_cache.clear()


def _input_facts(module: fx.GraphModule) -> Iterator[tuple[int | None, bool]]:
    """For each input of AOTAutograd's graph: Dynamo's, and if it is written."""
    facts = torch._guards.TracingContext.get().fw_metadata
    assert facts is not None
    kinds = [
        x.meta.get("desc") for x in module.graph.find_nodes(op="placeholder")
    ]
    merged = descriptors.ViewBaseAOTInput, descriptors.SyntheticBaseAOTInput
    is_renumbered = any(isinstance(kind, merged) for kind in kinds)
    written = {i for i, x in enumerate(facts.input_info) if x.mutates_data}
    for i, kind in enumerate(kinds, start=-len(facts.tokens)):
        if isinstance(kind, descriptors.PlainAOTInput):
            yield kind.idx, (i if is_renumbered else kind.idx) in written
        else:  # Inputs are merged only if one of them is written.
            yield None, isinstance(kind, merged)


def _operator_calls(module: fx.GraphModule) -> set[fx.Node]:
    return {x for x in _fx.calls_of(module) if x.target is not operator.getitem}


def _meta_calls(module: fx.GraphModule) -> set[fx.Node]:
    """Their tensors have no elements, so there is nothing to compile."""
    return {
        node
        for node in _operator_calls(module)
        if any(map(_is_meta, [node, *node.all_input_nodes]))
    }


def _is_meta(node: fx.Node) -> bool:
    values = pytree.tree_leaves(_fx.traced(node))
    return any(
        isinstance(x, torch.Tensor) and x.device.type == "meta" for x in values
    )


@dataclasses.dataclass(frozen=True)
class _Writes:
    """Of a graph that AOTAutograd has made."""

    # Positions among the inputs of Dynamo's graph. None stands for inputs that
    # AOTAutograd has merged since they overlap.
    sources: Collection[int | None] = ()
    # Positions among its own inputs.
    weights: Sequence[int] = ()


@dataclasses.dataclass
class _Compiler:
    """Compiles the graphs that AOTAutograd makes of one of Dynamo's."""

    options: Options
    fallback: bool
    freeze: bool
    # Positions among the inputs of Dynamo's graph.
    weights: Collection[int]
    written: set[int | None] = dataclasses.field(default_factory=set)
    has_warned: bool = False

    def looking_up(
        self, module: fx.GraphModule, examples: Sequence[Any]
    ) -> contextlib.AbstractContextManager[None]:
        if self.freeze:
            return contextlib.nullcontext()
        return _graph_cache.consulted(
            module, examples, self.options, self._boxed, self.weights
        )

    def forward(self, module: fx.GraphModule, _: Any) -> Function:
        if self.weights:
            self._leave_wide("gradients are on; use torch.no_grad()")
        function = self._build(module, self._prepare(module), {}).forward
        return _graph_cache.entry(self._boxed(function, self._writes(module)))

    def backward(self, module: fx.GraphModule, _: Any) -> Function:
        eager = self._prepare(module, is_backward=True)
        function = self._build(module, eager, {}).forward
        return _graph_cache.entry(self._boxed(function, _Writes()))

    def inference(self, module: fx.GraphModule, _: Any) -> Function:
        eager = self._prepare(module)
        inputs = module.graph.find_nodes(op="placeholder")

        def build(tensors: Mapping[int, torch.Tensor]) -> Function:
            if len(tensors) < len(constant):
                self._leave_wide("some of them keep changing")
            known = {inputs[i]: (inputs[i].name, x) for i, x in tensors.items()}
            return self._build(module, eager, known).forward

        constant = [
            i
            for i, (source, is_written) in enumerate(_input_facts(module))
            if self.freeze
            and not is_written
            and self._is_weight(inputs[i], source)
            and not has_free_symbols(_fx.traced(inputs[i]))
        ]
        writes = self._writes(module)
        if constant:
            return self._boxed(FrozenGraph(constant, build), writes)
        whole = self._build(module, eager, {})
        # A graph from the cache would not repeat a warning.
        graph = None if self.has_warned else whole.graph
        call = self._boxed(whole.forward, writes)
        return _graph_cache.entry(call, graph, writes)

    def guard_overlaps(
        self, compiled: Function, eager: Function, examples: Sequence[Any]
    ) -> Function:
        """Runs `eager` where the inputs overlap unlike the examples."""
        written = self.written
        positions = [
            i
            for i in _aliasing.plain_tensors(examples)
            if i in written or i not in self.weights
        ]
        if None in written:
            holds = _aliasing.share_as(examples)
        elif written and len(positions) > 1:
            holds = _aliasing.are_apart(positions, written)
        else:
            return compiled

        def call(*arguments: Any) -> Any:
            if holds(arguments):
                return compiled(*arguments)
            self._fall_back(
                "the graph writes to inputs that overlap otherwise than they "
                "did when it was traced"
            )
            return eager(*arguments)

        return call

    def _is_weight(self, node: fx.Node, source: int | None) -> bool:
        """Only one with elements to fold counts."""
        return (
            source in self.weights
            and getattr(_fx.traced(node), "layout", None) == torch.strided
            and not _is_meta(node)
        )

    def _writes(self, module: fx.GraphModule) -> _Writes:
        inputs = module.graph.find_nodes(op="placeholder")
        sources = {
            i: source
            for i, (source, is_written) in enumerate(_input_facts(module))
            if is_written
        }
        weights = [i for i in sources if self._is_weight(inputs[i], sources[i])]
        return _Writes(list(sources.values()), weights)

    def _boxed(self, function: Function, writes: _Writes) -> Function:
        """AOTAutograd's convention, in which the callee owns its arguments."""
        self.written.update(writes.sources)

        def call(arguments: list[Any]) -> Any:
            for position in writes.weights:
                _weights.note_write(arguments[position])
            return function(*arguments)

        call._boxed_call = True  # type: ignore[attr-defined]
        return call

    def _prepare(
        self, module: fx.GraphModule, is_backward: bool = False
    ) -> Collection[fx.Node]:
        """Returns the calls that have to run in eager."""
        if _meta_calls(module) == _operator_calls(module):
            return _operator_calls(module)
        draws = _draws.hoist(module, is_backward)
        faster = _gpu.leave_to_torch(module)
        try:
            # Dynamo has made its guards before a backward pass is compiled.
            refused = _decompose.decompose(module, may_guard=not is_backward)
        except _core.Error as error:
            self._fall_back(f"this graph cannot be compiled: {error}")
            return _operator_calls(module)
        by_design = _meta_calls(module) | draws | faster
        by_design.update(filter(_fx.writes_input, refused))
        places: dict[str, str] = {}
        for node, reason in refused.items():
            if node in by_design:
                continue
            file, line, _ = _fx.location(node)
            name = _fx.operator_name(node)
            places.setdefault(
                f"{name}: {reason.split(f'{name}: ')[-1]}",
                f" ({file}:{line})" if file else "",
            )
        if places:
            listing = "".join(f"\n  {x}{place}" for x, place in places.items())
            self._fall_back(f"these operators cannot be compiled:{listing}")
        return by_design.union(refused)

    def _leave_wide(self, cause: str) -> None:
        if self.options.narrows_weights:
            message = f"Polyloom does not narrow the weights, since {cause}"
            warnings.warn(message, stacklevel=1)

    def _fall_back(self, problem: str) -> None:
        if not self.fallback:
            raise _core.UnsupportedError(f"fallback is off, and {problem}")
        self.has_warned = True
        message = f"Polyloom falls back to eager, since {problem}"
        warnings.warn(message, FallbackWarning, stacklevel=1)

    def _build(
        self,
        module: fx.GraphModule,
        eager: Collection[fx.Node],
        weights: _fx.Weights,
    ) -> fx.GraphModule:
        try:
            return partition(
                module,
                eager,
                weights,
                lambda part: _segment.compile(part, weights, self.options),
            )
        except _core.UnsupportedError as error:
            self._fall_back(f"this graph cannot be compiled: {error}")
            return module
