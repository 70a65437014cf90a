"""The ways to give a PyTorch program to Polyloom, each beside its peer."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

import polyloom
from benchmarks import quantizing
from benchmarks.sweeping.pairing import NoPeer, Pair
from benchmarks.sweeping.program import QUANTIZED, Values
from benchmarks.sweeping.workload import Workload

_Inputs = tuple[torch.Tensor, ...]
# Integer workloads take their values from floats, scaled by this.
_INTEGER_SCALE = 1 << 22


class _Function(torch.nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.function(*inputs)


@dataclasses.dataclass
class _Model:
    module: torch.nn.Module
    inputs: _Inputs
    # What is compiled for: `inputs`, or two others that differ in one size.
    examples: Sequence[_Inputs]

    def varying_axes(self) -> list[list[int]]:
        return [
            [axis for axis in range(a.dim()) if a.size(axis) != b.size(axis)]
            for a, b in zip(self.examples[0], self.examples[-1], strict=True)
        ]

    def dynamic_shapes(self) -> Any:
        shapes = torch.export.ShapesCollection()  # type: ignore[no-untyped-call]
        for x, axes in zip(self.examples[0], self.varying_axes(), strict=True):
            shapes[x] = dict.fromkeys(axes, torch.export.Dim.AUTO)
        return shapes.dynamic_shapes(self.module, self.examples[0])  # type: ignore[no-untyped-call]

    def in_float64(self) -> "_Model":
        inputs = tuple(_cast(x.detach(), torch.float64) for x in self.inputs)
        return _Model(copy.deepcopy(self.module).double(), inputs, [inputs])

    def beside_eager(self, ours: Callable[..., Any]) -> Pair:
        def exact() -> Any:
            wide = self.in_float64()
            return wide.module(*wide.inputs)

        # A module's own overhead is not the peer's, unless the user wrote one.
        module = self.module
        eager = module.function if isinstance(module, _Function) else module
        calls = (functools.partial(f, *self.inputs) for f in (ours, eager))
        return Pair("Eager", next(calls), next(calls), exact, True)


def _cast(x: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    if not x.is_floating_point():
        return x
    return (x if dtype.is_floating_point else x * _INTEGER_SCALE).to(dtype)


def _build(workload: Workload) -> _Model:
    is_quantized = workload.type in QUANTIZED
    dtype = getattr(torch, "float32" if is_quantized else workload.type)

    def case(values: Values) -> tuple[Any, _Inputs]:
        torch.manual_seed(0)
        function, *inputs = workload.program.build(**values)
        return function, tuple(_cast(x, dtype) for x in inputs)

    module, inputs = case(workload.values)
    if not isinstance(module, torch.nn.Module):
        module = _Function(module)
    elif dtype.is_floating_point:
        module.to(dtype)
    examples = [inputs]
    if size := workload.example:
        examples = [case(workload.at(n))[1] for n in (size, size + 1)]
    return _Model(module.eval(), inputs, examples)


def _torch_compile(model: _Model, _: Path, **options: Any) -> Pair:
    module = model.module
    target = module.function if isinstance(module, _Function) else module
    compiled = torch.compile(target, backend="polyloom", options=options)
    for example in model.examples:
        compiled(*example)
    return model.beside_eager(compiled)


def _gradients(module: torch.nn.Module, inputs: _Inputs, through: Any) -> Any:
    """Returns a call of the forward and backward pass, which uses `through`."""
    floats = [x.requires_grad_() for x in inputs if x.is_floating_point()]
    leaves = [*floats, *module.parameters()]
    with torch.no_grad():
        like = module(*inputs)
    # Ones would cancel behind a norm or a softmax. Any type holds these.
    generator = torch.Generator().manual_seed(0)
    seed = torch.randint(-8, 9, like.shape, generator=generator).to(like.dtype)

    def call() -> Any:
        result = through(*inputs)
        return result, torch.autograd.grad(
            result, leaves, seed, allow_unused=True
        )

    return call


def _training(model: _Model, _: Path) -> Pair:
    def exact() -> Any:
        wide = model.in_float64()
        return _gradients(wide.module, wide.inputs, wide.module)()

    module = model.module.train()
    eager = module.function if isinstance(module, _Function) else module
    compiled = torch.compile(eager, backend="polyloom")
    for example in model.examples:
        _gradients(module, example, compiled)()
    ours, theirs = (
        _gradients(module, model.inputs, f) for f in (compiled, eager)
    )
    return Pair("Eager", ours, theirs, exact, share_threads=True)


def _polyloom_compile(model: _Model, _: Path) -> Pair:
    shapes = model.dynamic_shapes() if len(model.examples) > 1 else None
    return model.beside_eager(
        polyloom.compile(model.module, model.examples[0], dynamic_shapes=shapes)
    )


def _library(model: _Model, folder: Path) -> Pair:
    exported = torch.export.export(
        model.module, model.examples[0], dynamic_shapes=model.dynamic_shapes()
    )
    torch.export.save(exported, folder / "model.pt2")
    polyloom.compile(folder / "model.pt2").save(folder / "model.so")
    return model.beside_eager(polyloom.load(folder / "model.so"))


def _onnx(model: _Model, folder: Path, quantized: str = "") -> Pair:
    import onnxruntime

    path = str(folder / "model.onnx")
    names = [f"input{i}" for i in range(len(model.inputs))]
    axes = {
        name: {axis: f"size{x.size(axis)}" for axis in varying}
        for name, x, varying in zip(
            names, model.examples[0], model.varying_axes(), strict=True
        )
    }
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    arrays = [x.numpy() for x in model.inputs]
    feed = dict(zip(names, arrays, strict=True))
    try:
        torch.onnx.export(
            model.module,
            model.examples[0],
            path,
            input_names=names,
            dynamic_axes=axes,
            opset_version=20,
            dynamo=False,
        )
        if quantized:
            plain, path = path, str(folder / "quantized.onnx")
        if quantized == "int8":
            quantizing.to_int8(path, plain, model.inputs)
        elif quantized == "int4":
            quantizing.to_int4(path, plain)
        session = onnxruntime.InferenceSession(path, options)
        session.run(None, feed)
    except Exception as error:
        raise NoPeer(str(error)) from error
    program = polyloom.compile(path)
    return Pair(
        "ONNX Runtime",
        lambda: program(*arrays),
        lambda: session.run(None, feed),
        model.beside_eager(program).exact,
    )


_INTERFACES: dict[str, Callable[[_Model, Path], Pair]] = {
    "torch.compile": _torch_compile,
    "freeze": functools.partial(_torch_compile, freeze=True),
    "training": _training,
    "polyloom.compile": _polyloom_compile,
    "library": _library,
    "onnx": _onnx,
}


def pair(workload: Workload, folder: Path) -> Pair:
    """Leaves PyTorch in the mode in which the pair is to be called."""
    torch.compiler.reset()
    torch.set_grad_enabled(workload.interface == "training")
    if workload.type in QUANTIZED:
        return _onnx(_build(workload), folder, workload.type)
    return _INTERFACES[workload.interface](_build(workload), folder)
