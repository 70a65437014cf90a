"""Compiles PyTorch models and graphs of your own to native code."""

from polyloom import _openmp  # noqa: F401  Before the core, which needs one.

# isort: split
from polyloom import sdfg
from polyloom._core import Error, UnsupportedError
from polyloom._options import FallbackWarning
from polyloom._program import Program, compile, load

__all__ = [
    "Error",
    "FallbackWarning",
    "Program",
    "UnsupportedError",
    "compile",
    "load",
    "sdfg",
]
