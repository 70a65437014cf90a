"""Compiles PyTorch and ONNX models, and graphs of your own, to native code."""

import importlib
from types import ModuleType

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


def __getattr__(name: str) -> ModuleType:
    if name in ("onnx", "transformers"):  # Each needs the package of its name.
        return importlib.import_module(f"polyloom.{name}")
    raise AttributeError(f"module 'polyloom' has no attribute {name!r}")
