"""Finds NVRTC where NVIDIA's wheels put it, which the loader does not."""

import contextlib
import ctypes
import functools
import importlib.util
from pathlib import Path


@functools.cache
def preload() -> None:
    """The core then finds it by its name, and says so if there is none."""
    package = importlib.util.find_spec("nvidia")
    for folder in (package and package.submodule_search_locations) or ():
        for name in ("libnvrtc-builtins.so.*", "libnvrtc.so.*"):
            for library in Path(folder).glob(f"*/lib/{name}"):
                with contextlib.suppress(OSError):
                    ctypes.CDLL(str(library))
