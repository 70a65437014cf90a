"""PyTorch's symbolic sizes, as the core's."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

import torch

from polyloom import _core

# For sizes that depend on data. It steers choices of speed only.
_GUESSED_SIZE = 64


def example(size: Any) -> int:
    """Unlike int(), this adds no guard."""
    if not isinstance(size, torch.SymInt):
        return int(size)
    return _GUESSED_SIZE if size.node.hint is None else int(size.node.hint)


def expression_of(size: Any) -> Any:
    """In SymPy's terms; a plain number stays as it is."""
    return size.node.expr if hasattr(size, "node") else size


def _bound(limit: Any) -> int | None:
    return int(limit) if limit.is_Integer and abs(limit) < 2**63 else None


class Sizes:
    """The symbols of the inputs, and formulas over them."""

    def __init__(self) -> None:
        self.symbols = _core.Symbols()
        self._ranges: dict[Any, Any] = {}
        self._shape_env: Any = None
        self._renamed: dict[Any, Any] = {}
        self._formulas: dict[Any, _core.SymInt] = {}

    def add_input(self, name: str, shape: Iterable[Any]) -> None:
        sizes = []
        for size in shape:
            if isinstance(size, torch.SymInt):
                self._shape_env = size.node.shape_env
                known = self._shape_env.var_to_range
                for symbol in size.node.expr.free_symbols & known.keys():
                    self._ranges[symbol] = known[symbol]
            sizes.append((str(size), example(size)))
        self.symbols.add_input(name, sizes)

    def make_data(self, number: torch.SymInt) -> None:
        """The core knows a symbol that is read from data by its name."""
        symbol = number.node.expr
        if symbol.is_Symbol and not symbol.name.startswith("u"):
            self._renamed[symbol] = type(symbol)(f"u{symbol}", integer=True)

    def constrain(
        self, ranges: Mapping[Any, Any] | None, guards: Iterable[str]
    ) -> None:
        for size, limits in (
            self._ranges if ranges is None else ranges
        ).items():
            self.symbols.require_range(
                str(size.xreplace(self._renamed)),
                _bound(limits.lower),
                _bound(limits.upper),
            )
        for guard in guards:
            self.symbols.require_guard(guard)
        if ranges is None and self._shape_env:
            self._add_equations()

    def _add_equations(self) -> None:
        """Tracing took sizes to agree where only a guard says that they do."""
        for guard in self._shape_env.guards:
            condition = self._shape_env.replace(guard.expr)
            symbols = condition.free_symbols
            if condition.is_Equality and symbols <= self._ranges.keys():
                with contextlib.suppress(_core.Error):
                    self.symbols.require_guard(str(condition))

    def formula(self, size: Any) -> _core.SymInt | int:
        if not isinstance(size, torch.SymInt):
            return int(size)
        expression = size.node.expr
        if expression not in self._formulas:
            text = str(expression.xreplace(self._renamed))
            self._formulas[expression] = self.symbols.parse(text)
        return self._formulas[expression]
