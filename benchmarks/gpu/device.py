"""The CUDA driver and compiled libraries, through ctypes."""

import ctypes as c
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

# In the order of polyloom_dtype.
_DTYPES = [
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float32",
    "float64",
    "float16",
    "bfloat16",
]
_ABI_VERSION = 2
_Shape = c.POINTER(c.c_int64)


class Driver:
    """The first GPU, with its primary context current in this thread."""

    def __init__(self) -> None:
        self._library = c.CDLL("libcuda.so.1")
        self._device, context = c.c_int(), c.c_void_p()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", c.byref(self._device), 0)
        self.call("cuDevicePrimaryCtxRetain", c.byref(context), self._device)
        self.call("cuCtxPushCurrent_v2", context)

    def call(self, function: str, *arguments: Any) -> None:
        """Raises an error unless the call succeeds."""
        if result := getattr(self._library, function)(*arguments):
            name = c.c_char_p()
            self._library.cuGetErrorName(result, c.byref(name))
            raise RuntimeError(f"{function}: {(name.value or b'?').decode()}")

    def architecture(self) -> str:
        """Returns a name such as sm_90."""
        major, minor = c.c_int(), c.c_int()
        self.call("cuDeviceGetAttribute", c.byref(major), 75, self._device)
        self.call("cuDeviceGetAttribute", c.byref(minor), 76, self._device)
        return f"sm_{major.value}{minor.value}"

    def wait(self) -> None:
        """Waits for all streams, PyTorch's included."""
        self.call("cuCtxSynchronize")

    def copy(self, direction: str, to: int, source: int, size: int) -> None:
        """Starts a copy on the default stream: HtoD, DtoH or DtoD."""
        arguments = c.c_void_p(to), c.c_void_p(source), c.c_size_t(size)
        self.call(f"cuMemcpy{direction}Async_v2", *arguments, None)

    def upload(self, tensor: torch.Tensor) -> int:
        """Returns the address of a copy, which lasts as long as the process."""
        address = c.c_uint64()
        self.call("cuMemAlloc_v2", c.byref(address), c.c_size_t(tensor.nbytes))
        self.copy("HtoD", address.value, tensor.data_ptr(), tensor.nbytes)
        self.wait()
        return address.value

    def download(self, address: int, tensor: torch.Tensor) -> None:
        """Fills `tensor`."""
        self.copy("DtoH", tensor.data_ptr(), address, tensor.nbytes)
        self.wait()


class _Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("dtype", c.c_int32),
        ("rank", c.c_int32),
        ("shape", _Shape),
        ("actual_shape", _Shape),
    )


class _Argument(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("type", c.c_char_p),
        ("dtype", c.c_int32),
        ("rank", c.c_int32),
        ("typical_shape", _Shape),
        ("written", c.c_bool),
        ("measured", c.c_bool),
        ("is_state", c.c_bool),
    )


class _Description(c.Structure):
    """As far as the first of its functions."""

    _fields_ = (
        ("abi_version", c.c_int32),
        ("input_count", c.c_int32),
        ("output_count", c.c_int32),
        ("arguments", c.POINTER(_Argument)),
        ("weights_file", c.c_char_p),
    )


def _describe(tensors: Sequence[torch.Tensor], addresses: Sequence[int]) -> Any:
    described = (_Tensor * len(tensors))()
    for entry, tensor, data in zip(described, tensors, addresses, strict=True):
        entry.data, entry.rank = data, tensor.ndim
        entry.dtype = _DTYPES.index(str(tensor.dtype).removeprefix("torch."))
        entry.shape = (c.c_int64 * tensor.ndim)(*tensor.shape)
        entry.actual_shape = (c.c_int64 * tensor.ndim)()
    return described


class Library:
    """NAME.so with its weights, for inputs of static shapes."""

    def __init__(self, path: Path) -> None:
        self._library, self._name = c.CDLL(str(path)), path.stem
        self._library.polyloom_describe.restype = c.POINTER(_Description)
        description = self._library.polyloom_describe().contents
        assert description.abi_version == _ABI_VERSION
        count = description.input_count
        self._inputs = description.arguments[:count]
        self._outputs = description.arguments[
            count : count + description.output_count
        ]
        self._model, self._error = c.c_void_p(), c.create_string_buffer(512)
        weights = path.with_name(description.weights_file.decode())
        self._call("create", bytes(weights), c.byref(self._model))

    def _call(self, function: str, *arguments: Any) -> None:
        entry = getattr(self._library, f"{self._name}_{function}")
        if entry(*arguments, self._error):
            raise RuntimeError(self._error.value.decode())

    def close(self) -> None:
        """Frees the model."""
        getattr(self._library, f"{self._name}_destroy")(self._model)

    def new_outputs(self) -> list[torch.Tensor]:
        """Returns tensors that no right result equals by chance."""
        return [
            torch.full(
                output.typical_shape[: output.rank],
                101,
                dtype=getattr(torch, _DTYPES[output.dtype]),
            )
            for output in self._outputs
        ]

    def run(self, inputs: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """Returns the outputs, followed by the inputs that it changes."""
        inputs = [x.contiguous().clone() for x in inputs]
        outputs = self.new_outputs()
        given = _describe(inputs, [x.data_ptr() for x in inputs])
        taken = _describe(outputs, [x.data_ptr() for x in outputs])
        self._call("run", self._model, given, taken)
        for output, entry in zip(outputs, taken, strict=True):
            output.resize_(entry.actual_shape[: entry.rank])
        pairs = zip(inputs, self._inputs, strict=True)
        return outputs + [x for x, argument in pairs if argument.written]

    def bind(
        self, tensors: Sequence[torch.Tensor], addresses: Sequence[int]
    ) -> Callable[[], None]:
        """Returns a call on device copies of the inputs and outputs."""
        count = len(self._inputs)
        given = _describe(tensors[:count], addresses[:count])
        taken = _describe(tensors[count:], addresses[count:])
        return lambda: self._call(
            "run_on_device", self._model, given, taken, None
        )
