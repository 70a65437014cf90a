"""Names a module's library before it is traced, which takes most of the time.

One small call in eager shows the operators, their arguments and the weights
that the module really uses, however it was configured or patched. Other sizes
may take other branches, so the code that runs counts too, with its settings.
"""

import contextlib
import functools
import hashlib
import sys
import sysconfig
import types
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakIdKeyDictionary

from polyloom import _core

_SETTING_DEPTH = 3
_LIBRARIES = tuple(f"{Path(x).parent}/" for x in (torch.__file__, __file__))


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


def _settings(value: Any, depth: int = _SETTING_DEPTH) -> Any:
    """The plain numbers and strings in `value`."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if depth == 0 or callable(value) or isinstance(value, types.ModuleType):
        return None
    if type(value) in (tuple, list):
        return [_settings(x, depth - 1) for x in value]
    members = value if type(value) is dict else getattr(value, "__dict__", {})
    return [
        (x, _settings(y, depth - 1))
        for x, y in members.items()
        if type(x) is int or (type(x) is str and not x.startswith("__"))
    ]


@functools.cache
def _is_of_library(file: str) -> bool:
    """Of Python, of PyTorch or of ours, for which the version stands."""
    is_standard = file.startswith(sysconfig.get_path("stdlib"))
    return file.startswith((*_LIBRARIES, "<frozen")) or (
        is_standard and "-packages" not in file
    )


@contextlib.contextmanager
def _noting_code(is_known: Callable[[str], bool]) -> Iterator[list[Any]]:
    """Of functions whose file `is_known`, the code alone counts."""
    entries: list[Any] = []
    seen: set[types.CodeType] = set()

    def on_call(frame: types.FrameType, *_: Any) -> None:
        code = frame.f_code
        if _is_of_library(code.co_filename):
            return
        if code not in seen:
            seen.add(code)
            entries.append((code.co_code, code.co_names))
            entries.append(_settings(code.co_consts))
        if not is_known(code.co_filename):
            names = (frame.f_globals.get(x) for x in code.co_names)
            entries.append(list(map(_settings, names)))
            entries.append(_settings(dict(frame.f_locals), _SETTING_DEPTH + 1))

    previous = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield entries
    finally:
        sys.settrace(previous)


@functools.cache
def _glue() -> list[bytes]:
    return [x.read_bytes() for x in sorted(Path(__file__).parent.glob("*.py"))]


def of_call(
    module: torch.nn.Module,
    inputs: Sequence[torch.Tensor],
    package: types.ModuleType,
    *others: Any,
) -> str:
    """`others` stands for all settings that the code of `package` reads."""
    folder = f"{Path(str(package.__file__)).parent}/"
    attributes = [_settings(vars(x), 1) for x in module.modules()]
    with (
        _Log(inputs) as log,
        _noting_code(lambda x: x.startswith(folder)) as code,
    ):
        results = pytree.tree_leaves(module(*inputs))
        log.entries.append(list(map(log.refer, results)))
    return of_facts(log.entries, code, attributes, others)


def of_facts(*facts: Any) -> str:
    """Together with the code that traces."""
    text = repr((facts, torch.__version__, _glue()))
    return hashlib.sha256(text.encode()).hexdigest()
