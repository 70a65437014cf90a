"""Reads modules and functions, through torch.export."""

import functools
import itertools
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import fx
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import is_traceable_wrapper_subclass

from polyloom import (
    _arrays,
    _core,
    _decompose,
    _fx,
    _other_strides,
    _small_sizes,
    _structure,
)
from polyloom._signature import SharedMemory, Signature, strides_of
from polyloom._sizes import example
from polyloom._source import Source
from polyloom._tracer import Request

_WEIGHT_KINDS = InputKind.PARAMETER, InputKind.BUFFER, InputKind.CONSTANT_TENSOR


def trace(
    model: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    dynamic_shapes: Any,
) -> Source:
    seen: set[int] = set()

    def distinct(value: Any) -> Any:
        """Tracing would merge two arguments that are one tensor."""
        if isinstance(value, np.ndarray):
            return torch.tensor(_arrays.NUMPY.to_host(value))
        if isinstance(value, torch.Tensor) and id(value) in seen:
            return value.detach()
        seen.add(id(value))
        return value

    args, kwargs = pytree.tree_map(distinct, (args, kwargs))
    request = Request(_as_module(model), args, kwargs, dynamic_shapes)
    program, notes = request.trace()

    copy = functools.cache(_arrays.to_core)  # All traces share the weights.

    def read_own(program: ExportedProgram) -> Source:
        return read(program, is_foreign=False, copy=copy)

    source = read_own(program)
    if _small_sizes.narrow_ranges(request, program, notes, source):
        source = read_own(program)
    observed = _other_strides.observed_inputs(
        request, program, notes, lambda x: read_own(x).signature.strides
    )
    copy.cache_clear()
    source.signature.strides |= _example_strides(program, observed)
    return source


def _as_module(model: Callable[..., Any]) -> torch.nn.Module:
    if isinstance(model, torch.nn.Module):
        return model
    module = torch.nn.Module()
    owner = getattr(model, "__self__", None)
    if isinstance(owner, torch.nn.Module):
        module.owner = owner
    function = getattr(model, "__func__", model)
    if not isinstance(function, types.FunctionType):
        module.forward = lambda *args, **kwargs: model(*args, **kwargs)
        return module
    # Tracing records the user's lines only in functions of this name.
    forward = types.FunctionType(
        function.__code__.replace(co_name="forward"),
        function.__globals__,
        argdefs=function.__defaults__,
        closure=function.__closure__,
    )
    forward.__kwdefaults__ = function.__kwdefaults__
    functools.update_wrapper(forward, function)
    module.forward = forward if function is model else forward.__get__(owner)
    return module


def read(
    program: ExportedProgram,
    is_foreign: bool = True,
    copy: _fx.Copy = _arrays.to_core,
) -> Source:
    """`is_foreign` if it is not known what tracing has left out."""
    if _has_wrapped_weights(program):
        program = program.run_decompositions({})
    module = program.graph_module
    try:
        source = _lower(program, module, is_foreign, copy)
    except _core.UnsupportedError:
        module = _decompose.copy_of(module)
        _decompose.decompose(module, may_guard=False)
        source = _lower(program, module, is_foreign, copy)

    # Inputs that share memory matter only if one of them is written.
    examples = _examples(program)
    written = [written for written, _, _ in source.sdfg.inputs()]
    groups = [
        group
        for group in _overlapping(examples)
        if any(written[member] for member in group)
    ]
    if groups:
        strides = source.signature.strides  # Merging adds calls of as_strided.
        shared = [_shared_memory(group, examples) for group in groups]
        module = _decompose.copy_of(module)
        source = _lower(program, module, is_foreign, copy, shared, examples)
        source.signature.strides = strides
    return source


def _has_wrapped_weights(program: ExportedProgram) -> bool:
    """As torchao's are. Tracing again takes them apart into plain tensors."""
    return any(map(is_traceable_wrapper_subclass, program.state_dict.values()))


def _examples(program: ExportedProgram) -> list[Any]:
    """One for each of the library's inputs, if the program has kept them."""
    values = pytree.tree_leaves(program.example_inputs or ())
    nodes = _user_inputs(program, program.graph_module)
    pairs = [x for x in zip(nodes, values, strict=False) if _varies(x[0])]
    for (node, value), (other, same) in itertools.permutations(pairs, 2):
        is_shared = value is same and isinstance(value, torch.Tensor)
        if is_shared and other.users and not node.users:
            raise _core.UnsupportedError(
                f"the examples of {node.name} and {other.name} were one "
                "tensor, so tracing may have merged them; export with a "
                "clone() of each input"
            )
    return [value for _, value in pairs]


def _user_inputs(
    program: ExportedProgram, module: fx.GraphModule
) -> list[fx.Node]:
    nodes = module.graph.find_nodes(op="placeholder")
    specs = program.graph_signature.input_specs
    return [
        node
        for node, spec in zip(nodes, specs, strict=True)
        if spec.kind == InputKind.USER_INPUT
    ]


def _varies(node: fx.Node) -> bool:
    return isinstance(_fx.traced(node), (torch.Tensor, *_fx.SYMBOLIC))


def _weights(program: ExportedProgram, module: fx.GraphModule) -> _fx.Weights:
    nodes = module.graph.find_nodes(op="placeholder")
    specs = program.graph_signature.input_specs
    stored: dict[Any, Any] = {**program.state_dict, **program.constants}
    weights = {}
    for node, spec in zip(nodes, specs, strict=True):
        if spec.kind in _WEIGHT_KINDS:
            weights[node] = str(spec.target), stored[spec.target]
        elif spec.kind != InputKind.USER_INPUT:
            raise _core.UnsupportedError(
                f"inputs of kind {spec.kind.name.lower()} are not supported"
            )
    return weights


def _lower(
    program: ExportedProgram,
    module: fx.GraphModule,
    is_foreign: bool,
    copy: _fx.Copy,
    shared: Sequence[SharedMemory] = (),
    examples: Sequence[Any] = (),
) -> Source:
    weights = _weights(program, module)
    arguments = _user_inputs(program, module)
    input_leaves = [
        _structure.Leaf() if _varies(x) else _structure.Constant(_fx.traced(x))
        for x in arguments
    ]
    targets = {node.name: node for node in arguments}
    targets.update({label: node for node, (label, _) in weights.items()})
    inputs = _merge(list(filter(_varies, arguments)), shared, examples)
    transcript = _fx.Transcript(
        inputs,
        weights,
        _fx.calls_of(module),
        ranges=program.range_constraints,
        guards=getattr(program, "_guards_code", ()),
        copy=copy,
    )

    output_leaves: list[_structure.Tree] = []
    values = pytree.tree_leaves(module.graph.output_node().args)
    specs = program.graph_signature.output_specs
    for value, spec in zip(values, specs, strict=True):
        if spec.kind.name.endswith("_MUTATION"):
            transcript.add_update(targets[str(spec.target)], value)
        elif spec.kind != OutputKind.USER_OUTPUT:
            raise _core.UnsupportedError(
                f"outputs of kind {spec.kind.name.lower()} are not supported"
            )
        elif isinstance(value, fx.Node) and _varies(value):
            transcript.add_output(value)
            is_tensor = isinstance(_fx.traced(value), torch.Tensor)
            output_leaves.append(_structure.Leaf(is_number=not is_tensor))
        else:
            fixed = _fx.traced(value) if isinstance(value, fx.Node) else value
            output_leaves.append(_structure.Constant(fixed))

    signature = Signature(
        _structure.of_spec(program.call_spec.in_spec, iter(input_leaves)),
        _structure.of_spec(program.call_spec.out_spec, iter(output_leaves)),
        list(shared),
    )
    transcript.graph.omits_idle_contiguous = is_foreign
    sdfg, observed = transcript.graph.lower()
    signature.strides = _example_strides(program, observed)
    return Source(sdfg, signature, dict(weights.values()))


def _example_strides(
    program: ExportedProgram, inputs: Iterable[int]
) -> dict[int, Any]:
    nodes = list(filter(_varies, _user_inputs(program, program.graph_module)))
    return {i: _traced_strides(_fx.traced(nodes[i])) for i in inputs}


def _traced_strides(value: Any) -> list[int] | None:
    """The strides_of() its example, which a program need not have kept."""
    if not isinstance(value, torch.Tensor):
        return None
    shape, strides = (
        list(map(example, x)) for x in (value.shape, value.stride())
    )
    return strides_of(
        torch.empty_strided(shape, strides, dtype=value.dtype, device="meta")
    )


def _overlapping(examples: Sequence[Any]) -> list[list[int]]:
    """Groups of positions, each in the order of its addresses."""
    groups = {
        i: {i} for i, x in enumerate(examples) if isinstance(x, torch.Tensor)
    }
    for i, j in itertools.combinations(groups, 2):
        a, b = examples[i], examples[j]
        if _arrays.overlap(a, b):
            merged = groups[i] | groups[j]
            groups.update(dict.fromkeys(merged, merged))
    return [
        sorted(group, key=lambda member: examples[member].data_ptr())
        for i, group in groups.items()
        if len(group) > 1 and i == min(group)
    ]


def _shared_memory(group: list[int], examples: Sequence[Any]) -> SharedMemory:
    tensors = [examples[member] for member in group]
    if len({tensor.dtype for tensor in tensors}) > 1:
        raise _core.UnsupportedError(
            f"the inputs {group} overlap, and have different types"
        )
    end = max(
        torch._prims_common.compute_required_storage_length(
            tensor.shape, tensor.stride(), tensor.storage_offset()
        )
        for tensor in tensors
    )
    size = end - tensors[0].storage_offset()
    return SharedMemory(group, SharedMemory.layout_of(tensors), size)


def _merge(
    inputs: list[fx.Node],
    shared: Sequence[SharedMemory],
    examples: Sequence[Any],
) -> list[fx.Node]:
    """Turns inputs that overlap into views of one. Returns the new inputs."""
    merged: dict[int, fx.Node] = dict(enumerate(inputs))
    for memory in shared:
        first = inputs[memory.members[0]]
        start = examples[memory.members[0]].storage_offset()
        with first.graph.inserting_before(inputs[0]):
            base = first.graph.placeholder(f"{first.name}_and_others")
        base.meta["val"] = _fx.traced(first).new_empty(start + memory.size)[
            start:
        ]
        merged[memory.members[0]] = base
        for member in memory.members[1:]:
            del merged[member]
        for member in memory.members:
            node, tensor = inputs[member], examples[member]
            if any(type(size) is not int for size in _fx.traced(node).shape):
                raise _core.UnsupportedError(
                    f"{node.name} overlaps another input, and has dynamic sizes"
                )
            layout = tensor.shape, tensor.stride(), tensor.storage_offset()
            node.op = "call_function"
            node.target = torch.ops.aten.as_strided.default
            node.args = base, *layout
    return list(merged.values())
