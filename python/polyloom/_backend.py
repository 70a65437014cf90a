"""torch.compile(backend="polyloom"), which PyTorch finds by its entry point."""

import contextlib
import dataclasses
import functools
import operator
import warnings
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch.fx.experimental.symbolic_shapes import has_free_symbols

from polyloom import _arrays, _core, _decompose, _fx
from polyloom._executable import Executable
from polyloom._options import FallbackWarning, Options
from polyloom._partition import Segment, partition

Function = Callable[..., Any]


def backend(
    module: fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,  # Inductor's presets mean nothing here.
) -> Function:
    settings = dict(options or {})
    known = ["fallback", "freeze", *vars(Options())]
    if unknown := settings.keys() - known:
        raise ValueError(f"{sorted(unknown)} are not among the options {known}")
    fallback = settings.pop("fallback", True)
    frozen = _weight_positions(module) if settings.pop("freeze", False) else []
    if any(getattr(value, "is_cuda", False) for value in example_inputs):
        settings.setdefault("target", "cuda")
    compiler = _Compiler(Options(**settings), fallback, frozen)
    with _nearest_resize_kept_whole():
        compiled: Function = aot_autograd(
            fw_compiler=compiler.forward,
            bw_compiler=compiler.backward,
            inference_compiler=compiler.inference,
        )(module, example_inputs)
    return compiled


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

    keys = torch._C.DispatchKey
    saved = {}
    for name in ("upsample_nearest", "_upsample_nearest_exact"):
        for rank in (1, 2, 3):
            packet = getattr(torch.ops.aten, f"{name}{rank}d")
            for op in (packet.default, packet.vec):
                saved[op] = dict(op.py_kernels)
                op._dispatch_cache.clear()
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


def _boxed(function: Function) -> Function:
    """AOTAutograd's convention, in which the callee owns its arguments."""

    def call(arguments: list[Any]) -> Any:
        return function(*arguments)

    call._boxed_call = True  # type: ignore[attr-defined]
    return call


@dataclasses.dataclass(frozen=True)
class _Compiler:
    """Compiles the graphs that AOTAutograd makes of one of Dynamo's."""

    options: Options
    fallback: bool
    frozen: Collection[int]

    def forward(self, module: fx.GraphModule, _: Any) -> Function:
        return _boxed(self._build(module, self._prepare(module, True), {}))

    def backward(self, module: fx.GraphModule, _: Any) -> Function:
        # Dynamo has made its guards by now.
        return _boxed(self._build(module, self._prepare(module, False), {}))

    def inference(self, module: fx.GraphModule, _: Any) -> Function:
        eager = self._prepare(module, True)
        inputs = module.graph.find_nodes(op="placeholder")
        facts = torch._guards.TracingContext.get().fw_metadata
        positions = [
            position
            for position, node in enumerate(inputs)
            if getattr(node.meta.get("desc"), "idx", None) in self.frozen
            and not (facts and facts.input_info[position].mutates_data)
            and not has_free_symbols(_fx.traced(node))
        ]
        if not positions:
            return _boxed(self._build(module, eager, {}))

        # Dynamo reuses a graph for every module of the same class.
        functions: dict[tuple[int, ...], Function] = {}

        def call(*arguments: Any) -> Any:
            tensors = [arguments[position] for position in positions]
            key = tuple(map(id, tensors))
            if key not in functions:
                weights = {
                    inputs[position]: (inputs[position].name, tensor)
                    for position, tensor in zip(positions, tensors, strict=True)
                }
                functions[key] = self._build(module, eager, weights)
                for tensor in tensors:
                    weakref.finalize(tensor, functions.pop, key, None)
            return functions[key](*arguments)

        return _boxed(call)

    def _prepare(
        self, module: fx.GraphModule, may_guard: bool
    ) -> Collection[fx.Node]:
        """Returns the calls that have to run in eager."""
        try:
            refused = _decompose.decompose(module, may_guard)
        except _core.Error as error:
            self._fall_back(f"this graph cannot be compiled: {error}")
            return {
                node
                for node in _fx.calls_of(module)
                if node.target is not operator.getitem
            }
        places: dict[str, str] = {}
        for node, reason in refused.items():
            file, line, _ = _fx.location(node)
            name = _fx.operator_name(node)
            places.setdefault(
                f"{name}: {reason.split(f'{name}: ')[-1]}",
                f" ({file}:{line})" if file else "",
            )
        if places:
            listing = "".join(f"\n  {x}{place}" for x, place in places.items())
            self._fall_back(f"these operators cannot be compiled:{listing}")
        return refused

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
        library = _core.compile(sdfg, self.options.to_core())
        return _adapt(Executable(library.load), segment)


def _adapt(executable: Executable, segment: Segment) -> Function:
    """Gives results the strides, devices and kinds that tracing saw."""
    family = _arrays.torch_family()
    before: list[tuple[int, Function]] = []
    after: list[tuple[int, Function]] = []
    inputs = [_fx.traced(node) for node in segment.inputs]
    for i, value in enumerate(inputs):
        if order := _fx.memory_order(value):
            before.append((i, operator.methodcaller("permute", order)))
    has_gpu = any(getattr(value, "is_cuda", False) for value in inputs)
    for i, value in enumerate(map(_fx.traced, segment.outputs)):
        if not isinstance(value, torch.Tensor):
            after.append((i, torch.Tensor.item))
            continue
        if has_gpu or not value.is_cpu:
            after.append((i, operator.methodcaller("to", value.device)))
        if order := _fx.memory_order(value):
            after.append((i, functools.partial(_unpermute, _fx.inverse(order))))

    def compiled_segment(*arguments: Any) -> list[Any]:
        values = list(arguments)
        for i, change in before:
            values[i] = change(values[i])
        results = executable(values, family)
        for i, change in after:
            results[i] = change(results[i])
        return results

    return compiled_segment


def _unpermute(order: list[int], tensor: torch.Tensor) -> torch.Tensor:
    # Autograd must take it for a tensor of its own, not for a view.
    return tensor.permute(order).data
