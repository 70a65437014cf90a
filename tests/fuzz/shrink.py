"""Makes a failing program small."""

from collections.abc import Callable, Iterable
from typing import TypeVar

_Case = TypeVar("_Case")


def shrink(
    case: _Case,
    smaller: Callable[[_Case], Iterable[_Case]],
    fails: Callable[[_Case], bool],
) -> _Case:
    """Follows the first `smaller` case that still fails, until none does."""
    while (found := next(filter(fails, smaller(case)), None)) is not None:
        case = found
    return case
