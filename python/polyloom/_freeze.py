"""Keeps a graph compiled with the values that its weights have now."""

import dataclasses
import threading
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import torch

from polyloom import _weights

Function = Callable[..., Any]
# Compiles with these tensors in the place of the inputs at their positions.
Build = Callable[[Mapping[int, torch.Tensor]], Function]

# The calls that code must serve before its weights are folded a third time.
# Each further time needs _BACKOFF times as many, so compiles become rare.
_PATIENCE = 64
_BACKOFF = 4
# After this many early changes in a row, no weight is trusted to stay.
_MOST_EARLY_CHANGES = 3


@dataclasses.dataclass(frozen=True)
class _Code:
    # Empty once a weight is freed, so that its folded copy is freed too.
    function: list[Function]
    folded: _weights.Watch


class _Instance:
    """The code for one module. Weights that keep changing are its inputs."""

    def __init__(self, positions: Collection[int], build: Build) -> None:
        self._positions = frozenset(positions)
        self._build = build
        self._lock = threading.Lock()
        self._code: _Code | None = None
        self._restless: _weights.Watch | None = None
        self._patience = 0
        self._early_changes = 0
        self._reviewed = 0  # The call in which `_restless` was made.
        self.calls = 0

    def __call__(self, arguments: Sequence[Any]) -> Any:
        self.calls += 1
        code = self._code
        if code is None or code.folded.changed(arguments) or self._is_due():
            with self._lock:
                code = self._code = self._update(self._code, arguments)
        return code.function[0](*arguments)

    def _is_due(self) -> bool:
        """Whether to look for restless weights that have come to rest."""
        return self._restless is not None and self._is_patient()

    def _is_patient(self) -> bool:
        return self.calls - self._reviewed > self._patience

    def _update(self, code: _Code | None, arguments: Sequence[Any]) -> _Code:
        if code is None:
            return self._fold(self._positions, arguments)
        changed = code.folded.changed(arguments)
        kept = set(code.folded.positions)
        if not self._is_patient():
            if not changed:  # Another thread was first.
                return code
            self._early_changes += 1
            is_hopeless = self._early_changes >= _MOST_EARLY_CHANGES
            return self._fold(
                set() if is_hopeless else kept - changed, arguments
            )
        settled = set()
        if restless := self._restless:
            settled = set(restless.positions) - restless.changed(arguments)
        if not changed and not settled:
            self._watch_the_rest(kept, arguments)
            return code
        self._patience = max(self._patience * _BACKOFF, _PATIENCE)
        self._early_changes = 0
        return self._fold(kept | settled, arguments)

    def _fold(self, wanted: Collection[int], arguments: Sequence[Any]) -> _Code:
        function: list[Function] = []
        folded = _weights.Watch(wanted, arguments, function.clear)
        function.append(
            self._build({i: arguments[i] for i in folded.positions})
        )
        self._watch_the_rest(folded.positions, arguments)
        return _Code(function, folded)

    def _watch_the_rest(
        self, folded: Collection[int], arguments: Sequence[Any]
    ) -> None:
        rest = _weights.Watch(self._positions - set(folded), arguments)
        self._restless = rest if rest.positions else None
        self._reviewed = self.calls


class FrozenGraph:
    """Dynamo reuses a graph for all modules of a class. Each gets its own code.

    A module is known by its parameters, since buffers are often replaced.
    """

    def __init__(self, positions: Collection[int], build: Build) -> None:
        self._positions = positions
        self._build = build
        self._parameters: list[int] | None = None
        self._instances: dict[tuple[int, ...], _Instance] = {}
        self._orphan: _Instance | None = None

    def __call__(self, *arguments: Any) -> Any:
        if self._parameters is None:
            self._parameters = [
                i
                for i in self._positions
                if isinstance(arguments[i], torch.nn.Parameter)
            ]
        parameters = [arguments[i] for i in self._parameters]
        key = tuple(map(id, parameters))
        instance = self._instances.get(key) or self._admit(key, parameters)
        return instance(arguments)

    def _admit(self, key: tuple[int, ...], parameters: list[Any]) -> _Instance:
        instance = self._orphan or _Instance(self._positions, self._build)
        self._instances[key], self._orphan = instance, None
        first_call = instance.calls

        def retire() -> None:
            for finalizer in finalizers:
                finalizer.detach()
            self._instances.pop(key, None)
            # A module whose parameters are replaced this often goes on as one.
            if instance.calls - first_call < _PATIENCE:
                self._orphan = instance

        finalizers = [weakref.finalize(x, retire) for x in parameters]
        return instance
