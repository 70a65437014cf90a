"""Tells whether weights have changed, in far less time than reading them takes.

PyTorch counts the writes to a tensor, but not those through `.data` or NumPy,
of batch norm to its statistics, or to an inference tensor. A sample of the
elements shows such a write unless it changes only a few of them. Those of fused
optimizers, which often do, are counted here.
"""

import functools
import operator
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from polyloom import _arrays, _core

# A sample is this many runs of bytes, spread evenly from the start to the end.
_RUNS = 8
_RUN_BYTES = 64
# The smallest weights are compared whole, up to this many bytes in all.
_WHOLE_BYTES = 1 << 16

_address = torch.Tensor.data_ptr
_version = operator.attrgetter("_version")
_written: weakref.WeakSet[Any] = weakref.WeakSet()
_written_count = 0  # Unlike the length of the set, it never shrinks.
_last_step: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
_steps = 0


def note_write(tensor: torch.Tensor) -> None:
    """Marks the memory of `tensor` as written by a compiled graph."""
    global _written_count
    storage = tensor.untyped_storage()
    if storage not in _written:
        _written.add(storage)
        _written_count += 1


def _note_step(optimizer: torch.optim.Optimizer, *_: Any) -> None:
    global _steps
    for group in optimizer.param_groups:
        if group.get("fused"):
            _steps += 1
            for weight in group["params"]:
                if weight.grad is not None:
                    _last_step[weight.untyped_storage()] = _steps


register_optimizer_step_post_hook(_note_step)


def _is_written(tensor: torch.Tensor) -> bool:
    return tensor.untyped_storage() in _written


def _samples(
    tensors: Mapping[int, torch.Tensor],
) -> Iterator[tuple[int, int, int]]:
    """For each run: the key of its tensor, its address and its length."""
    lengths = {i: _arrays.extent(x) for i, x in tensors.items() if x.is_cpu}
    spare = _WHOLE_BYTES
    for i, length in sorted(lengths.items(), key=operator.itemgetter(1)):
        tensor = tensors[i]
        spare -= length
        # Models write parts of their buffers, which a sample would miss.
        is_uncounted_buffer = tensor.is_inference() and not isinstance(
            tensor, torch.nn.Parameter
        )
        if is_uncounted_buffer or spare >= 0 or length <= _RUNS * _RUN_BYTES:
            yield i, tensor.data_ptr(), length
            continue
        for run in range(_RUNS):
            offset = run * (length - _RUN_BYTES) // (_RUNS - 1)
            yield i, tensor.data_ptr() + offset, _RUN_BYTES


class Watch:
    """Of the arguments at some positions, those that no compiled graph writes.

    It does not keep them alive, and calls `on_free` as the memory of each goes.
    """

    def __init__(
        self,
        positions: Collection[int],
        arguments: Sequence[Any],
        on_free: Callable[[], None] = lambda: None,
    ) -> None:
        self._written_count = _written_count
        self._steps = _steps
        self.positions = [i for i in positions if not _is_written(arguments[i])]
        tensors = [arguments[i] for i in self.positions]
        self._addresses = list(map(_address, tensors))
        self._counted = [
            i for i in self.positions if not arguments[i].is_inference()
        ]
        self._versions = [arguments[i]._version for i in self._counted]
        runs = list(_samples({i: arguments[i] for i in self.positions}))
        self._owners = [i for i, _, _ in runs]
        self._snapshot = _core.Snapshot([run[1:] for run in runs])

        # An address that was freed may come back with other elements.
        freed: set[int] = set()

        def note_free(position: int, _: Any) -> None:
            freed.add(position)
            on_free()

        self._freed = freed
        self._storages = [
            weakref.ref(x.untyped_storage(), functools.partial(note_free, i))
            for i, x in zip(self.positions, tensors, strict=True)
        ]

    def changed(self, arguments: Sequence[Any]) -> set[int]:
        """Some positions of changed arguments, or none if there are none."""
        at = arguments.__getitem__
        addresses = list(map(_address, map(at, self.positions)))
        changed = _differing(self.positions, addresses, self._addresses)
        changed |= self._freed
        if changed:  # Then the snapshot's memory may be gone.
            return changed
        versions = list(map(_version, map(at, self._counted)))
        changed = _differing(self._counted, versions, self._versions)
        changed.update(self._owners[run] for run in self._snapshot.changed())
        counts = _written_count, _steps
        if (self._written_count, self._steps) != counts:
            changed.update(i for i in self.positions if self._is_noted(at(i)))
            if not changed:
                self._written_count, self._steps = counts
        return changed

    def _is_noted(self, tensor: torch.Tensor) -> bool:
        last_step = _last_step.get(tensor.untyped_storage(), 0)
        return _is_written(tensor) or last_step > self._steps


def _differing(
    positions: list[int], new: list[int], old: list[int]
) -> set[int]:
    if new == old:
        return set()
    return {i for i, a, b in zip(positions, new, old, strict=True) if a != b}
