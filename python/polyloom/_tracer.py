"""Runs torch.export, and notes what the model does that leaves no trace."""

import contextlib
import dataclasses
import inspect
import operator
import traceback
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import torch
from torch import fx
from torch.export import ExportedProgram
from torch.fx.experimental.proxy_tensor import get_proxy_mode

from polyloom._sizes import expression_of

_STRIDE_QUERIES = torch.Tensor.stride, torch.Tensor.dim_order
_OWN_FOLDER = str(Path(__file__).parent) + "/"
_TORCH_FOLDER = str(Path(torch.__file__).parent) + "/"
_ASSERT = torch.ops.aten._assert_tensor_metadata.default
_COMPARISONS = {
    getattr(operator, x) for x in ("eq", "ne", "lt", "le", "gt", "ge")
}

# The methods that return their tensor if it has the right memory_format.
_CONVERSIONS = {
    "to",
    "type",
    "cpu",
    "cuda",
    "bfloat16",
    "half",
    "float",
    "double",
    "bool",
    "byte",
    "char",
    "short",
    "int",
    "long",
}

Site = tuple[Any, int]  # A function's code, and an instruction of it.


@dataclasses.dataclass(frozen=True)
class Comparison:
    """Of sizes. The operands are SymPy expressions or numbers."""

    relation: Callable[[Any, Any], Any]
    operands: tuple[Any, ...]


@dataclasses.dataclass
class Notes:
    # Where the model calls is_contiguous().
    questions: list[Site] = dataclasses.field(default_factory=list)
    # Whether it writes to a tensor that contiguous() has returned as it was.
    writes_idle_copy: bool = False
    comparisons: set[Comparison] = dataclasses.field(default_factory=set)


@dataclasses.dataclass(frozen=True)
class Request:
    module: torch.nn.Module
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    dynamic_shapes: Any = None

    def trace(
        self, *, flipped: Collection[Site] | None = None, pins: bool = False
    ) -> tuple[ExportedProgram, Notes]:
        """Exports the module.

        Args:
          flipped: to trace as if the strides were others. Then is_contiguous()
            gives the other answer at these sites, and each contiguous() is a
            call with a result of its own.
          pins: whether to observe the strides of each tensor for which
            is_contiguous() or contiguous() is called.
        """
        recorder = _Recorder(flipped, pins)
        with recorder.around_forward(self.module):
            program = torch.export.export(
                self.module,
                self.args,
                self.kwargs,
                dynamic_shapes=self.dynamic_shapes,
            )
        _complete_pins(program)
        # Only now is it known which symbols are one.
        recorder.notes.comparisons = {
            Comparison(relation, tuple(map(expression_of, operands)))
            for relation, operands in recorder.comparisons
        }
        return program, recorder.notes


def caller() -> Site:
    """The innermost one that is neither ours nor PyTorch's."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_filename.startswith(
        (_OWN_FOLDER, _TORCH_FOLDER)
    ):
        frame = frame.f_back
    return (frame.f_code, frame.f_lasti) if frame else (None, 0)


def _is_printing_graph() -> bool:
    """A failed forward skips its hooks. The log that follows is no question."""
    frames = traceback.walk_stack(inspect.currentframe())
    return any(x.f_code.co_filename == fx.graph.__file__ for x, _ in frames)


def _pin(tensor: torch.Tensor) -> None:
    """Leaves a call in the trace that is to observe the strides of `tensor`."""
    _ASSERT(tensor)


def _complete_pins(program: ExportedProgram) -> None:
    """Some versions of PyTorch cannot trace an assertion of strides."""
    for module in program.graph_module.modules():
        for node in module.graph.find_nodes(op="call_function", target=_ASSERT):
            if len(node.args) == 1 and not node.kwargs:
                node.update_kwarg("stride", [])


def _version(tensor: torch.Tensor) -> object:
    """Equal to an earlier one only if there was no write since."""
    return object() if tensor.is_inference() else tensor._version


class _Recorder(torch.overrides.TorchFunctionMode):
    def __init__(self, flipped: Collection[Site] | None, pins: bool) -> None:
        super().__init__()
        self.notes = Notes()
        self.comparisons: list[tuple[Any, Any]] = []
        self._flipped = flipped
        self._pins = pins
        self._idle_copies: list[tuple[torch.Tensor, object]] = []
        self._is_in_operator = False

    @contextlib.contextmanager
    def around_forward(self, module: torch.nn.Module) -> Iterator[None]:
        """Before and after it, the exporter has questions of its own."""
        calls: list[contextlib.ExitStack] = []

        def enter(*_: Any) -> None:
            if (tracing := get_proxy_mode()) is not None:
                calls.append(contextlib.ExitStack())
                calls[-1].enter_context(self._recording(tracing))

        def leave(*_: Any) -> None:
            if calls and get_proxy_mode() is not None:
                calls.pop().close()

        with (
            module.register_forward_pre_hook(enter, prepend=True),
            module.register_forward_hook(leave, always_call=True),
        ):
            try:
                yield
            finally:
                while calls:  # An interrupt passes the hook by.
                    calls.pop().close()

    @contextlib.contextmanager
    def _recording(self, tracing: Any) -> Iterator[None]:
        dispatch = tracing.__sym_dispatch__

        def on_sizes(func: Any, types: Any, args: Any, kwargs: Any) -> Any:
            if func in _COMPARISONS and not self._is_in_operator:
                self.comparisons.append((func, args))
            return dispatch(func, types, args, kwargs)

        tracing.__sym_dispatch__ = on_sizes
        with self:
            yield
        tracing.__sym_dispatch__ = dispatch
        self.notes.writes_idle_copy |= any(
            _version(tensor) != version for tensor, version in self._idle_copies
        )

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if torch.compiler.is_dynamo_compiling():  # As torch.cond has it do.
            return func(*args, **(kwargs or {}))
        self._is_in_operator = True
        try:
            return self._call(func, args, kwargs or {})
        finally:
            self._is_in_operator = False

    def _call(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if func is torch.Tensor.is_contiguous:
            return self._answer(args[0], func(*args, **kwargs))
        if func in _STRIDE_QUERIES and not _is_printing_graph():
            result = func(*args, **kwargs)
            # Whether an axis has no gaps is a question like is_contiguous().
            if type(result) is int and result == 1:
                return 1 if self._answer(args[0], True) else 2
            _pin(args[0])
            return result
        if func is torch.Tensor.contiguous or (
            "memory_format" in kwargs and func.__name__ in _CONVERSIONS
        ):
            return self._convert(func, args, kwargs)
        return func(*args, **kwargs)

    def _answer(self, tensor: torch.Tensor, truth: bool) -> bool:
        site = caller()
        if site not in self.notes.questions:
            self.notes.questions.append(site)
        if self._pins:
            _pin(tensor)
        return truth != (site in (self._flipped or ()))

    def _convert(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        tensor = args[0]
        if self._pins:
            _pin(tensor)
        if self._flipped is not None:
            if func is torch.Tensor.contiguous:
                func = torch.ops.aten.contiguous.default
            return func(torch.ops.aten.alias(tensor), *args[1:], **kwargs)
        result = func(*args, **kwargs)
        if result is tensor:
            self._idle_copies.append((tensor, _version(tensor)))
        return result
