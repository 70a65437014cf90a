"""Names a module's library before it is traced, which takes most of the time.

One small call in eager shows the operators, their arguments and the weights
that the module really uses, however it was configured or patched.
"""

import functools
import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakIdKeyDictionary

from polyloom import _core


class _Log(TorchDispatchMode):
    def __init__(self, inputs: Sequence[torch.Tensor]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.entries: list[Any] = []
        self._names: Any = WeakIdKeyDictionary()
        self._name(inputs)

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        leaves = pytree.arg_tree_leaves(*args, **(kwargs or {}))
        self.entries.append((func, *(kwargs or ()), *map(self.refer, leaves)))
        result = func(*args, **(kwargs or {}))
        self._name(pytree.tree_leaves(result))
        return result

    def refer(self, value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        if value not in self._names:
            self._names[value] = _describe(value), _digest(value)
        return self._names[value]

    def _name(self, values: Iterable[Any]) -> None:
        for i, value in enumerate(values):
            if isinstance(value, torch.Tensor):
                self._names[value] = _describe(value), len(self.entries), i


def _describe(tensor: torch.Tensor) -> str:
    return f"{tensor.dtype}{list(tensor.shape)}"


def _digest(tensor: torch.Tensor) -> Any:
    if flatten := getattr(tensor, "__tensor_flatten__", None):
        names, rest = flatten()
        return [_digest(getattr(tensor, x)) for x in names], rest
    dense = tensor.detach().cpu().contiguous()
    return _core.digest(dense.data_ptr(), dense.nbytes)


@functools.cache
def _glue() -> list[bytes]:
    return [x.read_bytes() for x in sorted(Path(__file__).parent.glob("*.py"))]


def of_call(
    module: torch.nn.Module, inputs: Sequence[torch.Tensor], *others: Any
) -> str:
    """`others` is all that tracing may depend on, but the call need not."""
    with _Log(inputs) as log:
        results = pytree.tree_leaves(module(*inputs))
        log.entries.append(list(map(log.refer, results)))
    return of_facts(log.entries, others)


def of_facts(*facts: Any) -> str:
    """Together with the code that traces."""
    text = repr((facts, torch.__version__, _glue()))
    return hashlib.sha256(text.encode()).hexdigest()
