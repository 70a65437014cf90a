"""Transcribes TorchScript, traced or scripted, for the core."""

import collections
import copy
import enum
import functools
import math
import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch.jit._fuser import optimized_execution
from torch.utils import _pytree as pytree

from polyloom import _arrays, _core, _structure, _traced_sizes
from polyloom._signature import Signature, strides_of
from polyloom._source import Source


def is_script(model: Any) -> bool:
    return isinstance(model, torch.jit.ScriptModule | torch.jit.ScriptFunction)


def read(
    script: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    dynamic_shapes: Any,
) -> Source:
    args, kwargs = pytree.tree_map_only(
        np.ndarray, torch.tensor, (args, kwargs)
    )
    is_module = isinstance(script, torch.jit.ScriptModule)
    function = script.forward if is_module else script
    graph = function.inlined_graph
    doubt = _traced_sizes.find_doubt(_source_ranges(graph))
    transcript = _Transcript(doubt)
    parameters = list(
        zip(function.schema.arguments, graph.inputs(), strict=True)
    )
    if is_module:
        transcript.objects[parameters.pop(0)[1]] = script._c, ""

    names = [parameter.name for parameter, _ in parameters]
    given = dict(zip(names, args, strict=False)) | kwargs
    if doubt:
        for parameter, value in parameters:
            _check_traced_shape(value.type(), given.get(parameter.name), doubt)

    # Only a run tells the lengths of lists. It also checks the arguments.
    with torch.no_grad(), optimized_execution(False):
        twin = copy.deepcopy(script) if is_module else script
        copies = pytree.tree_map_only(torch.Tensor, torch.clone, (args, kwargs))
        results, out_spec = pytree.tree_flatten(twin(*copies[0], **copies[1]))

    if not isinstance(dynamic_shapes, Mapping):
        dynamic_shapes = dict(zip(names, dynamic_shapes or (), strict=False))
    given = transcript.add_inputs(given, dynamic_shapes)
    for parameter, value in parameters:
        argument = given.get(parameter.name, parameter.default_value)
        transcript.define(value, argument)
    for call in transcript.calls(graph):
        transcript.graph.add_call(call)
    transcript.graph.add_output(_reference(next(graph.outputs())))

    leaves = (
        _structure.Constant(None)
        if result is None
        else _structure.Leaf(is_number=not isinstance(result, torch.Tensor))
        for result in results
    )
    signature = Signature(
        _structure.of_value((args, kwargs)),
        _structure.of_spec(out_spec, leaves),
    )
    transcript.add_weights()
    sdfg, observed = transcript.graph.translate_script().lower()
    examples = list(filter(torch.is_tensor, pytree.tree_leaves((args, kwargs))))
    signature.strides = {i: strides_of(examples[i]) for i in observed}
    return Source(sdfg, signature, transcript.weights)


def _source_ranges(block: Any) -> Iterator[str]:
    for node in block.nodes():
        yield node.sourceRange()
        for inner in node.blocks():
            yield from _source_ranges(inner)


def _holds_only_as_traced(doubt: _traced_sizes.Doubt) -> str:
    return (
        f"the trace holds only for the sizes that it was made with, since "
        f"{doubt}; compile the module itself, or a script of it"
    )


def _check_traced_shape(
    traced: Any, example: Any, doubt: _traced_sizes.Doubt
) -> None:
    if isinstance(traced, torch.TupleType):
        for pair in zip(traced.elements(), example or (), strict=False):
            _check_traced_shape(*pair, doubt)
        return
    if not any(map(torch.is_tensor, pytree.tree_leaves(example))):
        return
    shape = traced.sizes() if isinstance(traced, torch.TensorType) else None
    if shape is None:  # Saving and freezing forget it.
        if doubt.has_source:
            warnings.warn(_holds_only_as_traced(doubt), stacklevel=1)
    elif shape != list(example.shape):
        raise _core.UnsupportedError(
            f"an example has the shape {list(example.shape)}, not {shape}, and "
            + _holds_only_as_traced(doubt)
        )


def _name(value: torch.Value) -> str:
    return f"%{value.unique()}"


def _reference(value: torch.Value) -> _core.Argument:
    if isinstance(value.type(), torch.TensorType):
        return _core.Argument.tensor(_name(value))
    return _core.Argument.value(_name(value))


def _location(node: Any) -> tuple[str, int, str]:
    label = node.scopeName().rpartition("/")[2].removeprefix("__module.")
    label = label or node.kind().partition("::")[2]
    pattern = r'File "(.*)", line (\d+)|^(.*)\((\d+)\): '
    for match in re.finditer(pattern, node.sourceRange(), re.MULTILINE):
        return match[1] or match[3], int(match[2] or match[4]), label
    return "", 0, label


def _is_default(value: torch.Value, parameter: Any) -> bool:
    return bool(
        parameter.has_default_value()
        and value.node().kind() == "prim::Constant"
        and repr(value.toIValue()) == repr(parameter.default_value)
    )


class _Transcript:
    def __init__(self, doubt: _traced_sizes.Doubt | None) -> None:
        self.graph = _core.Graph()
        self._doubt = doubt
        self.weights: dict[str, torch.Tensor] = {}
        # Modules, with the prefixes of their weights' labels.
        self.objects: dict[torch.Value, tuple[Any, str]] = {}
        self._symbols = _core.Symbols()
        self._labels: dict[Any, str] = {}

    def add_inputs(
        self, given: dict[str, Any], dynamic_shapes: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Returns `given` with a reference in place of each tensor."""
        inputs: dict[str, tuple[torch.Tensor, list[str]]] = {}

        def declare(path: Any, value: Any) -> Any:
            if not isinstance(value, torch.Tensor):
                return value
            name = "_".join(re.findall(r"\w+", pytree.keystr(path)))
            dims: Any = dynamic_shapes
            for key in path:
                is_given = dims and (
                    dims is not dynamic_shapes or key.key in dims
                )
                dims = key.get(dims) if is_given else None
            inputs[name] = value, self._declare_sizes(name, value, dims or {})
            return _core.Argument.tensor(name)

        references: dict[str, Any] = pytree.tree_map_with_path(declare, given)
        for name, (tensor, sizes) in inputs.items():
            self.graph.add_input(name)
            self._add_meta(name, tensor, list(map(self._symbols.parse, sizes)))
        return references

    def _declare_sizes(
        self, name: str, tensor: torch.Tensor, dims: Any
    ) -> list[str]:
        if not isinstance(dims, Mapping):
            dims = dict(enumerate(dims))
        sizes: list[str] = []
        ranges: list[Any] = []
        for axis, example in enumerate(tensor.shape):
            dim = dims.get(axis, dims.get(axis - tensor.dim()))
            if dim in (None, example, torch.export.Dim.STATIC) or (
                self._doubt and dim == torch.export.Dim.AUTO
            ):
                sizes.append(str(example))
                continue
            if self._doubt:
                raise _core.UnsupportedError(
                    f"{name} has a dynamic size, but "
                    + _holds_only_as_traced(self._doubt)
                )
            if not tensor.is_contiguous():
                raise _core.UnsupportedError(
                    f"{name} has a dynamic size, so its example must be "
                    "contiguous"
                )
            sizes.append(getattr(dim, "__name__", f"{name}_{axis}"))
            root = getattr(dim, "root", dim)
            bounds = [
                x if type(x) is int else None for x in (root.min, root.max)
            ]
            ranges.append((getattr(root, "__name__", sizes[-1]), *bounds))
        self._symbols.add_input(
            name, list(zip(sizes, tensor.shape, strict=True))
        )
        for size, least, most in ranges:
            self._symbols.require_range(size, least, most)
        return sizes

    def _add_meta(self, name: str, tensor: torch.Tensor, shape: Any) -> None:
        strides: list[Any] = list(tensor.stride())
        if tensor.is_contiguous():
            strides = [math.prod(shape[i + 1 :]) for i in range(len(shape))]
        dtype = str(tensor.dtype).removeprefix("torch.")
        offset = int(tensor.storage_offset())
        self.graph.add_meta(name, dtype, shape, strides, offset, "")

    def define(self, value: torch.Value, argument: Any) -> None:
        constant = {"value": self._constant(argument, _name(value))}
        self.graph.add_call(
            _core.Call("prim::Constant", constant, [_name(value)])
        )

    def _constant(self, value: Any, label: str) -> Any:
        if isinstance(value, torch.Tensor):
            return self._weight(value, label)
        if isinstance(value, enum.Enum):
            return [value.name, value.value]
        if isinstance(value, torch.device):
            return _core.Argument.unknown("a program cannot depend on a device")
        if isinstance(value, Mapping):
            return {
                k: self._constant(x, f"{label}.{k}") for k, x in value.items()
            }
        if isinstance(value, tuple | list):
            return [
                self._constant(x, f"{label}.{i}") for i, x in enumerate(value)
            ]
        return value

    def _weight(self, tensor: torch.Tensor, label: str) -> _core.Argument:
        key = tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()
        if key not in self._labels:
            self._labels[key] = label
            self.weights[label] = tensor
            self._add_meta(f"weight {label}", tensor, list(tensor.shape))
        return _core.Argument.tensor(f"weight {self._labels[key]}")

    def add_weights(self) -> None:
        """Those that the calls have named."""
        views = collections.Counter(
            x.untyped_storage()._cdata for x in self.weights.values()
        )
        for label, tensor in self.weights.items():
            storage = tensor.untyped_storage()
            overlaps = (
                storage.nbytes() > tensor.nbytes or views[storage._cdata] > 1
            )
            load = functools.partial(_arrays.to_core, tensor)
            self.graph.add_weight([f"weight {label}"], label, load, overlaps)

    def calls(self, block: Any) -> Iterator[_core.Call]:
        for node in block.nodes():
            inputs, outputs = list(node.inputs()), list(node.outputs())
            op, positional = node.kind(), list(map(_reference, inputs))
            arguments: dict[str, Any] = {}
            if op == "prim::Constant":
                label = f"constant{outputs[0].unique()}"
                arguments["value"] = self._constant(
                    outputs[0].toIValue(), label
                )
            elif op in ("prim::GetAttr", "prim::SetAttr"):
                if inputs[0] not in self.objects:
                    raise _core.UnsupportedError(
                        f"objects of type {inputs[0].type()} are not supported"
                    )
                owner, prefix = self.objects[inputs[0]]
                label = prefix + node.s("name")
                value = owner.getattr(node.s("name"))
                if isinstance(value, torch._C.ScriptModule) and outputs:
                    self.objects[outputs[0]] = value, f"{label}."
                positional[0] = arguments["value"] = self._constant(
                    value, label
                )
            elif node.schema() != "(no schema)":
                schema = torch._C.parse_schema(node.schema())
                op = f"{op}.{schema.overload_name}".removesuffix(".")
                for parameter, value in zip(
                    schema.arguments, inputs, strict=False
                ):
                    if not _is_default(value, parameter):
                        arguments[parameter.name] = _reference(value)
            if op not in ("prim::Constant", "prim::GetAttr", "prim::SetAttr"):
                for name in node.attributeNames():
                    arguments[name] = getattr(node, node.kindOf(name))(name)
            yield _core.Call(
                op,
                arguments,
                list(map(_name, outputs)),
                positional,
                list(map(self._block, node.blocks())),
                returns_list=[x.type().kind() for x in outputs] == ["ListType"],
                location=_location(node),
            )

    def _block(self, block: Any) -> _core.Block:
        return _core.Block(
            list(map(_name, block.inputs())),
            list(self.calls(block)),
            list(map(_reference, block.outputs())),
        )
