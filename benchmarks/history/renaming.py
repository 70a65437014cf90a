"""Follows benchmarks whose names have changed."""

import difflib
from collections.abc import Iterable, Mapping, Sequence

from benchmarks.history.reading import MEMORY_SUFFIX
from benchmarks.history.run import Run


def rename(runs: Iterable[Run], pairs: Sequence[Sequence[str]]) -> list[str]:
    """Applies each (old, new) in turn. Returns old names that no run has."""
    unused = dict.fromkeys(old for old, _ in pairs)
    for run in runs:
        found = run.measurements
        for old, new in pairs:
            if old in found:
                unused.pop(old, None)
            for suffix in "", MEMORY_SUFFIX:
                if old + suffix in found and new + suffix not in found:
                    found[new + suffix] = found.pop(old + suffix)
    return list(unused)


def guess(gone: Iterable[str], new: Iterable[str]) -> Mapping[str, str]:
    """Returns the likeliest new name of each that has a similar one."""
    candidates = [name for name in new if not name.endswith(MEMORY_SUFFIX)]
    return {
        name: close[0]
        for name in gone
        if not name.endswith(MEMORY_SUFFIX)
        and (close := difflib.get_close_matches(name, candidates, n=1))
    }
