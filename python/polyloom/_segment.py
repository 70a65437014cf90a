"""Compiles one segment of a graph of torch.compile, and calls it."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch

from polyloom import _arrays, _core, _fx, _gpu
from polyloom._executable import Executable
from polyloom._options import Options, Tf32
from polyloom._partition import Segment

Function = Callable[..., Any]


@dataclasses.dataclass(frozen=True)
class Link:
    """What it takes to find a segment's library again, and to call it."""

    origin: str
    orders: Sequence[list[int] | None]
    # By position. They give results the devices and kinds that tracing saw.
    changes: Sequence[tuple[int, Function]]

    def to(self, library: _core.Library) -> Function:
        executable = Executable(library.load, self.orders)
        family, changes = _arrays.torch_family(), self.changes

        def compiled_segment(*arguments: Any) -> list[Any]:
            results = executable(arguments, family)
            for i, change in changes:
                results[i] = change(results[i])
            return results

        compiled_segment.link = self  # type: ignore[attr-defined]
        return compiled_segment


def compile(
    segment: Segment, weights: _fx.Weights, options: Options
) -> Function:
    if options.target != "cuda" or options.tf32 is not None:
        return _compile(segment, weights, options)

    @functools.cache
    def with_tf32(tf32: Tf32) -> Function:
        chosen = dataclasses.replace(options, tf32=tf32)
        return _compile(segment, weights, chosen)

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
    link = Link(
        _core.origin_of(sdfg),
        [_fx.memory_order(value) for value in inputs + outputs],
        _changes(_arrays.first_gpu(inputs), outputs),
    )
    with _arrays.on_gpu_of(inputs + outputs):
        return link.to(options.compile(sdfg, origin=link.origin))


def _changes(gpu: Any, outputs: list[Any]) -> list[tuple[int, Function]]:
    changes: list[tuple[int, Function]] = []
    for i, value in enumerate(outputs):
        if not isinstance(value, torch.Tensor):
            changes.append((i, operator.methodcaller("item")))
        elif value.device != (gpu or torch.device("cpu")):
            changes.append((i, operator.methodcaller("to", value.device)))
    return changes
