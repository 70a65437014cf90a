"""Calls a loaded library on flat lists of arrays."""

import functools
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from polyloom import _arrays, _core, _openmp

_MOST_THREADS = 1024

# The axes of a tensor as the library sees them, unless these are its own.
Order = list[int] | None


class Executable:
    """Takes dense arrays where they lie, and others through a copy."""

    def __init__(
        self, load: Callable[[], _core.Program], orders: Sequence[Order] = ()
    ) -> None:
        """`orders` are those of the tensors that go in, and then come out."""
        self._program = load()
        self.inputs = self._program.inputs
        self._output_types = [output.dtype for output in self._program.outputs]
        self.output_count = len(self._output_types)
        self.output_names = [output.name for output in self._program.outputs]
        self._written = [i for i, x in enumerate(self.inputs) if x.written]
        self.metadata = self._program.metadata
        # Each GPU needs its own copy of the weights.
        self._load = load
        self._gpu = _core.current_gpu() if self._program.on_gpu else None
        self._on_gpu = {self._gpu: self._program}
        count = len(self.inputs) + self.output_count
        self._orders = orders or [None] * count
        self._is_permuted = any(orders)
        self.threads: int | None = None

    @functools.cached_property
    def _tensor_call(self) -> _core.TensorCall:
        torch = _arrays.torch_family().for_core(self._gpu is not None)
        orders = [order or [] for order in self._orders]
        return _core.TensorCall(self._program, self._gpu, torch, orders)

    def initial_state(self, input: int) -> Any:
        array = self._program.initial_state(input)
        return _arrays.default_family().from_bytes(
            array.to_bytes(), array.shape, array.dtype
        )

    def __call__(
        self, values: Sequence[Any], family: _arrays.Family
    ) -> list[Any]:
        """Returns the outputs, as arrays of `family`."""
        if family is not _arrays.NUMPY:
            outputs = self._tensor_call(tuple(values), *self._threading())
            if outputs is not None:
                for i in self._written:
                    family.write_back(values[i], values[i])
                return outputs
        if not self._is_permuted:
            return self._call_on_arrays(values, family)
        pairs = zip(values, self._orders, strict=False)
        outputs = self._call_on_arrays(
            [x.permute(order) if order else x for x, order in pairs], family
        )
        pairs = zip(outputs, self._orders[len(values) :], strict=True)
        return [_unpermute(x, order) if order else x for x, order in pairs]

    def _call_on_arrays(
        self, values: Sequence[Any], family: _arrays.Family
    ) -> list[Any]:
        buffers = []
        for value in values:
            kind = _arrays.family_of(value)
            if kind is None or (buffer := kind.host_buffer(value)) is None:
                return self._call_carefully(values, family)
            buffers.append(buffer)
        if self._written:
            return self._call_carefully(values, family)
        return self._run(self._program, buffers, family, family.empty)

    def _call_carefully(
        self, values: Sequence[Any], family: _arrays.Family
    ) -> list[Any]:
        arrays = [
            _to_array(value, input)
            for value, input in zip(values, self.inputs, strict=True)
        ]
        gpus = [x.device for x in arrays if getattr(x, "is_cuda", False)]
        if gpus:
            dense = [_to_device(array, gpus[0]) for array in arrays]
        else:
            dense = [_arrays.family(array).to_host(array) for array in arrays]
        self._check_writes(values, dense)
        buffers = [_arrays.family(array).buffer(array) for array in dense]
        if gpus:
            outputs = self._run_on_device(buffers, gpus[0])
        else:
            outputs = self._run(self._program, buffers, family, family.empty)
        for i in self._written:
            kind = _arrays.family(values[i])
            is_foreign = gpus and kind is _arrays.NUMPY
            kind.write_back(
                values[i], dense[i].cpu().numpy() if is_foreign else dense[i]
            )
        return outputs

    def _check_writes(self, values: Sequence[Any], dense: list[Any]) -> None:
        """The library cannot see that an input overlaps one that was copied."""
        copied = [
            i
            for i, value in enumerate(values)
            if dense[i] is not value and _arrays.family_of(value)
        ]
        for i in self._written:
            name, value = self.inputs[i].name, values[i]
            kind = _arrays.family_of(value)
            if kind is None or (
                kind is _arrays.NUMPY and not value.flags.writeable
            ):
                raise _core.Error(f"input '{name}' must be a writable array")
            for j in range(len(values)) if i in copied else copied:
                if (
                    j != i
                    and _arrays.family_of(values[j])
                    and _arrays.overlap(value, values[j])
                ):
                    other = self.inputs[j].name
                    raise _core.Error(
                        f"input '{name}' overlaps input '{other}'"
                    )

    def _run_on_device(
        self, buffers: list[_arrays.Buffer], device: Any
    ) -> list[Any]:
        if self._gpu is None:
            raise _core.Error(
                f"an input is on {device}, but the target is not 'cuda'"
            )
        family = _arrays.torch_family()
        cuda = family.torch.cuda
        with cuda.device(device):
            if device.index not in self._on_gpu:
                self._on_gpu[device.index] = self._load()
            program = self._on_gpu[device.index]
            empty = functools.partial(family.empty, device=device)
            size = program.workspace_bytes(buffers)
            workspace = empty([max(size, 1)], "uint8")
            venue = (
                cuda.current_stream().cuda_stream,
                workspace.data_ptr(),
                size,
            )
            return self._run(program, buffers, family, empty, venue)

    def _threading(self) -> tuple[int, bool]:
        """The number of threads, and whether they are PyTorch's."""
        of_torch = _threads_of_torch()
        threads = self.threads or of_torch
        if _openmp.is_forked:
            return (threads if self._program.has_own_threads else 1), False
        return threads, threads == of_torch > 0

    def _run(
        self,
        program: _core.Program,
        inputs: list[_arrays.Buffer],
        family: _arrays.Family,
        empty: Callable[[Sequence[int], str], Any],
        device: tuple[int, int, int] | None = None,
    ) -> list[Any]:
        shapes = program.output_shapes(inputs)
        outputs = list(map(empty, shapes, self._output_types))
        buffers = list(map(family.buffer, outputs))
        for i, shape in program.run(
            inputs, buffers, *self._threading(), device
        ):
            # The size depended on values, and the room was for the largest.
            elements = outputs[i].reshape(-1)[: math.prod(shape)]
            outputs[i] = empty(shape, self._output_types[i])
            outputs[i][...] = elements.reshape(shape)
        return outputs


def _threads_of_torch() -> int:
    """0, which leaves the choice to the library, without PyTorch."""
    torch = sys.modules.get("torch")
    return min(torch.get_num_threads(), _MOST_THREADS) if torch else 0


def _unpermute(tensor: Any, order: list[int]) -> Any:
    # Autograd must take it for a tensor of its own, not for a view.
    return tensor.permute(sorted(range(len(order)), key=order.__getitem__)).data


def _to_array(value: Any, input: _core.Parameter) -> Any:
    if _arrays.family_of(value):
        return value
    if isinstance(value, np.generic) and input.rank == 0:
        return np.asarray(value)
    # A size travels as the shape of an array without elements.
    if input.rank == 2 and input.type.endswith(", 0]"):
        if isinstance(value, int | np.integer) and value >= 0:
            return np.empty((value, 0), input.dtype)
        raise _core.Error(f"input '{input.name}' must be a size, not {value!r}")
    number = {"bool": bool, "int64": int, "float64": float}.get(input.dtype)
    if input.rank == 0 and type(value) is number:
        return np.asarray(value, input.dtype)
    raise TypeError(
        f"input '{input.name}' must be {input.type}, "
        f"not a {type(value).__name__}"
    )


def _to_device(array: Any, device: Any) -> Any:
    family = _arrays.torch_family()
    if isinstance(array, np.ndarray):
        array = family.torch.tensor(_arrays.NUMPY.to_host(array))
    return family.to_device(array, device)
