"""Finds the files that a Python target lists in `data`."""

from pathlib import Path

# Not resolved: this file is a link in the runfiles tree, and its target is not.
_ROOT = Path(__file__).absolute().parents[1]


def path(name: str) -> Path:
    """Returns the runfile at `name`, a path from the workspace root."""
    file = _ROOT / name
    if not file.exists():
        raise FileNotFoundError(f"{name} is not in the target's `data`")
    return file
