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
    _arrays,
    _core,
    _decompose,
    _draws,
    _fx,
    _gpu,
    _progress,
    _saved_layouts,
    _weights,
)
from polyloom._executable import Executable
from polyloom._freeze import FrozenGraph
from polyloom._options import FallbackWarning, Options, Tf32
from polyloom._partition import Segment, partition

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


def _boxed(function: Function, written_weights: Sequence[int] = ()) -> Function:
    """AOTAutograd's convention, in which the callee owns its arguments."""

    def call(arguments: list[Any]) -> Any:
        for position in written_weights:
            _weights.note_write(arguments[position])
        return function(*arguments)

    call._boxed_call = True  # type: ignore[attr-defined]
    return call


@dataclasses.dataclass(frozen=True)
class _Compiler:
    """Compiles the graphs that AOTAutograd makes of one of Dynamo's."""

    options: Options
    fallback: bool
    freeze: bool
    # Positions among the inputs of Dynamo's graph.
    weights: Collection[int]
    # None stands for inputs that AOTAutograd has merged since they overlap.
    written: set[int | None] = dataclasses.field(default_factory=set)

    def forward(self, module: fx.GraphModule, _: Any) -> Function:
        if self.weights:
            self._leave_wide("gradients are on; use torch.no_grad()")
        function = self._build(module, self._prepare(module), {})
        return self._noting_writes(module, function)

    def backward(self, module: fx.GraphModule, _: Any) -> Function:
        eager = self._prepare(module, is_backward=True)
        return _boxed(self._build(module, eager, {}))

    def inference(self, module: fx.GraphModule, _: Any) -> Function:
        eager = self._prepare(module)
        inputs = module.graph.find_nodes(op="placeholder")

        def build(tensors: Mapping[int, torch.Tensor]) -> Function:
            if len(tensors) < len(constant):
                self._leave_wide("some of them keep changing")
            known = {inputs[i]: (inputs[i].name, x) for i, x in tensors.items()}
            return self._build(module, eager, known)

        constant = [
            i
            for i, (source, is_written) in enumerate(_input_facts(module))
            if self.freeze
            and not is_written
            and self._is_weight(inputs[i], source)
            and not has_free_symbols(_fx.traced(inputs[i]))
        ]
        function = FrozenGraph(constant, build) if constant else build({})
        return self._noting_writes(module, function)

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

    def _noting_writes(
        self, module: fx.GraphModule, function: Function
    ) -> Function:
        inputs = module.graph.find_nodes(op="placeholder")
        weights = []
        for i, (source, is_written) in enumerate(_input_facts(module)):
            if is_written:
                self.written.add(source)
                if self._is_weight(inputs[i], source):
                    weights.append(i)
        return _boxed(function, weights)

    def _prepare(
        self, module: fx.GraphModule, is_backward: bool = False
    ) -> Collection[fx.Node]:
        """Returns the calls that have to run in eager."""
        if _meta_calls(module) == _operator_calls(module):
            return _operator_calls(module)
        draws = _draws.hoist(module, is_backward)
        faster = _gpu.leave_to_torch(module, self.options)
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
        message = f"Polyloom falls back to eager, since {problem}"
        warnings.warn(message, FallbackWarning, stacklevel=1)

    def _build(
        self,
        module: fx.GraphModule,
        eager: Collection[fx.Node],
        weights: _fx.Weights,
    ) -> Function:
        try:
            return partition(
                module,
                eager,
                weights,
                lambda part: self._compile(part, weights),
            ).forward
        except _core.UnsupportedError as error:
            self._fall_back(f"this graph cannot be compiled: {error}")
            return module.forward

    def _compile(self, segment: Segment, weights: _fx.Weights) -> Function:
        if self.options.target != "cuda" or self.options.tf32 is not None:
            return _compile(segment, weights, self.options)

        @functools.cache
        def with_tf32(tf32: Tf32) -> Function:
            options = dataclasses.replace(self.options, tf32=tf32)
            return _compile(segment, weights, options)

        # Eager uses no TF32 for tensors on the host.
        if _arrays.first_gpu(list(map(_fx.traced, segment.calls))) is None:
            return with_tf32(False)
        function = with_tf32(_gpu.tf32_of_torch())
        if not _gpu.convolves(segment.calls):
            return function
        # Dynamo guards the setting for products, but not cuDNN's.
        return lambda *values: with_tf32(_gpu.tf32_of_torch())(*values)


def _compile(
    segment: Segment, weights: _fx.Weights, options: Options
) -> Function:
    known = {node: weights[node] for node in segment.weights}
    try:
        transcript = _fx.Transcript(
            segment.inputs, known, segment.calls, as_stored=True
        )
        for output in segment.outputs:
            transcript.add_output(output)
        sdfg, _ = transcript.graph.lower()  # Dynamo guards the strides.
    except _core.Error as error:  # PyTorch has accepted the graph.
        raise _core.UnsupportedError(str(error)) from None
    inputs = [_fx.traced(node) for node in segment.inputs]
    outputs = [_fx.traced(node) for node in segment.outputs]
    orders = [_fx.memory_order(value) for value in inputs + outputs]
    with _arrays.on_gpu_of(inputs + outputs):
        library = options.compile(sdfg)
        executable = Executable(library.load, orders)
    return _adapt(executable, _arrays.first_gpu(inputs), outputs)


def _adapt(executable: Executable, gpu: Any, outputs: list[Any]) -> Function:
    """Gives results the devices and kinds that tracing saw."""
    family = _arrays.torch_family()
    changes: list[tuple[int, Function]] = []
    for i, value in enumerate(outputs):
        if not isinstance(value, torch.Tensor):
            changes.append((i, torch.Tensor.item))
        elif value.device != (gpu or torch.device("cpu")):
            changes.append((i, operator.methodcaller("to", value.device)))

    def compiled_segment(*arguments: Any) -> list[Any]:
        results = executable(arguments, family)
        for i, change in changes:
            results[i] = change(results[i])
        return results

    return compiled_segment
