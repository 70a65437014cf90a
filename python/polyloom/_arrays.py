"""What a call needs of PyTorch's tensors and of NumPy's arrays.

PyTorch is never imported here: whoever has a tensor has imported it.
"""

import abc
import contextlib
import functools
import sys
import types
from collections.abc import Sequence
from typing import Any

import numpy as np

from polyloom import _core

# The address, type and shape of row-major elements.
Buffer = tuple[int, str, Sequence[int]]


class Family(abc.ABC):
    """The arrays of one library."""

    @abc.abstractmethod
    def buffer(self, array: Any) -> Buffer:
        """Requires a dense array."""

    @abc.abstractmethod
    def host_buffer(self, array: Any) -> Buffer | None:
        """None unless the array is dense, and in the host's memory."""

    @abc.abstractmethod
    def to_host(self, array: Any) -> Any:
        """The array itself if it has a host_buffer(), and else a copy."""

    @abc.abstractmethod
    def empty(self, shape: Sequence[int], dtype: str) -> Any: ...

    @abc.abstractmethod
    def from_bytes(
        self, data: bytes, shape: Sequence[int], dtype: str
    ) -> Any: ...

    @abc.abstractmethod
    def byte_strides(self, array: Any) -> tuple[int, ...]: ...

    @abc.abstractmethod
    def flat_view(self, array: Any, size: int) -> Any:
        """`size` neighbouring elements, from the array's first."""

    @abc.abstractmethod
    def write_back(self, array: Any, stand_in: Any) -> None:
        """Finishes a write to `stand_in`, which may be the array itself."""


class _NumPy(Family):
    def __init__(self) -> None:
        self._name = functools.cache(str)  # dtype.name takes microseconds.

    def buffer(self, array: Any) -> Buffer:
        return array.ctypes.data, self._name(array.dtype), array.shape

    def host_buffer(self, array: Any) -> Buffer | None:
        flags = array.flags
        if flags.c_contiguous and flags.aligned and array.dtype.isnative:
            return self.buffer(array)
        return None

    def to_host(self, array: Any) -> Any:
        return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])

    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        return np.empty(shape, self._dtype(dtype))

    def from_bytes(self, data: bytes, shape: Sequence[int], dtype: str) -> Any:
        return np.frombuffer(data, self._dtype(dtype)).reshape(shape).copy()

    def byte_strides(self, array: Any) -> tuple[int, ...]:
        return tuple(array.strides)

    def flat_view(self, array: Any, size: int) -> Any:
        return np.lib.stride_tricks.as_strided(
            array, (size,), (array.itemsize,)
        )

    def write_back(self, array: Any, stand_in: Any) -> None:
        if stand_in is not array:
            array[...] = stand_in

    @staticmethod
    def _dtype(name: str) -> np.dtype[Any]:
        if name == "bfloat16" and "ml_dtypes" not in sys.modules:
            raise _core.Error("for bfloat16 in NumPy, import ml_dtypes first")
        return np.dtype(name)


class _Torch(Family):
    def __init__(self) -> None:
        self.torch: Any = sys.modules["torch"]
        self._host = self.torch.device("cpu")
        self._names = {
            dtype: str(dtype).removeprefix("torch.")
            for dtype in vars(self.torch).values()
            if isinstance(dtype, self.torch.dtype)
        }
        self._dtypes = {name: dtype for dtype, name in self._names.items()}

    def buffer(self, array: Any) -> Buffer:
        return array.data_ptr(), self._names[array.dtype], array.shape

    def host_buffer(self, array: Any) -> Buffer | None:
        is_dense = array.layout == self.torch.strided and array.is_contiguous()
        if is_dense and array.is_cpu and self._is_readable(array):
            return self.buffer(array)
        return None

    @staticmethod
    def _is_readable(array: Any) -> bool:
        """Autograd's zeros have no memory, and a GPU loads 16 aligned bytes."""
        alignment = 16 if array.is_cuda else array.itemsize
        return not (
            array.is_neg()
            or (array.data_ptr() == 0 and array.numel() > 0)
            or array.data_ptr() % alignment
        )

    def to_host(self, array: Any) -> Any:
        return self.to_device(array, self._host)

    def to_device(self, array: Any, device: Any) -> Any:
        if array.layout != self.torch.strided:
            raise _core.UnsupportedError("sparse tensors are not supported")
        if array.is_meta:
            raise _core.UnsupportedError("a meta tensor has no elements")
        array = array.to(device).contiguous()
        if not self._is_readable(array):
            array = array.clone()
        if not self._is_readable(array):
            raise _core.UnsupportedError(
                f"a {type(array).__name__} that wraps another tensor has no "
                "elements of its own"
            )
        return array

    def empty(
        self, shape: Sequence[int], dtype: str, device: Any = None
    ) -> Any:
        return self.torch.empty(
            shape, dtype=self._dtypes[dtype], device=device or self._host
        )

    def for_core(self, on_gpu: bool) -> _core.Torch:
        fast = self.torch._C._dynamo.guards
        empty = fast._empty_strided_cuda if on_gpu else fast._empty_strided_cpu
        classes = self.torch.Tensor, self.torch.nn.Parameter
        return _core.Torch(*classes, empty, self._dtypes)

    def from_bytes(self, data: bytes, shape: Sequence[int], dtype: str) -> Any:
        array = self.empty(shape, dtype)
        elements = array.reshape(-1).view(self.torch.uint8).numpy()
        elements[:] = np.frombuffer(data, np.uint8)
        return array

    def byte_strides(self, array: Any) -> tuple[int, ...]:
        return tuple(stride * array.itemsize for stride in array.stride())

    def flat_view(self, array: Any, size: int) -> Any:
        return array.detach().as_strided((size,), (1,))

    def write_back(self, array: Any, stand_in: Any) -> None:
        if stand_in is array:  # So that autograd notices.
            self.torch.autograd.graph.increment_version(array)
        else:
            array.detach().copy_(stand_in.detach())


NUMPY = _NumPy()
torch_family = functools.cache(_Torch)
_FAMILIES: dict[type, Family] = {}


def family_of(value: object) -> Family | None:
    """None unless `value` is a tensor or an array."""
    kind = type(value)
    if kind not in _FAMILIES:
        if isinstance(value, np.ndarray):
            _FAMILIES[kind] = NUMPY
        elif isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ())):
            _FAMILIES[kind] = torch_family()
    return _FAMILIES.get(kind)


def first_gpu(values: Any) -> Any:
    """The device of the first tensor on a GPU in nested values, or None."""
    if torch := sys.modules.get("torch"):
        for value in torch.utils._pytree.tree_leaves(values):
            if getattr(value, "is_cuda", False):
                return value.device
    return None


def on_gpu_of(values: Any) -> contextlib.AbstractContextManager[Any]:
    """A context in which their GPU is the current one."""
    device = first_gpu(values)
    if device is None or not torch_family().torch.cuda.is_available():
        return contextlib.nullcontext()
    return torch_family().torch.cuda.device(device)  # type: ignore[no-any-return]


def family(array: Any) -> Family:
    if found := family_of(array):
        return found
    raise TypeError(f"expected a tensor or an array, not {type(array)}")


def default_family() -> Family:
    """For results that follow from no array of the caller's."""
    return torch_family() if "torch" in sys.modules else NUMPY


def to_core(array: Any) -> _core.Array:
    """Copies a tensor or an array."""
    dense = family(array).to_host(array)
    return _core.Array.copy_of(family(array).buffer(dense))


def extent(tensor: Any) -> int:
    """The number of bytes that a tensor spans, gaps included."""
    if tensor.is_contiguous():  # Also if it is empty.
        return int(tensor.nbytes)
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    return int(tensor.itemsize * (1 + sum((n - 1) * x for n, x in steps)))


def overlap(a: Any, b: Any) -> bool:
    """Whether two arrays have a byte in common."""
    return bool(np.shares_memory(_outline(a), _outline(b)))


def _outline(array: Any) -> Any:
    """An array at the same addresses, which must not be read."""
    address, _, shape = family(array).buffer(array)
    interface = {
        "version": 3,
        "data": (address or 1, True),  # An empty tensor has no address.
        "typestr": f"V{array.itemsize}",
        "shape": tuple(shape),
        "strides": family(array).byte_strides(array),
    }
    return np.asarray(types.SimpleNamespace(__array_interface__=interface))
