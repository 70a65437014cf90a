"""Tells Polyloom where NVIDIA's wheels have put their libraries.

The command runs this file by itself, so it imports nothing of the package.
"""

import importlib.util
import os
from pathlib import Path

_VARIABLE = "POLYLOOM_NVIDIA_PATH"


def announce_wheels() -> None:
    """Appends their folders to the variable that the libraries search."""
    folders = [x for x in os.environ.get(_VARIABLE, "").split(":") if x]
    package = importlib.util.find_spec("nvidia")
    for root in (package and package.submodule_search_locations) or ():
        for name in ("nvrtc", "cublasLt", "cudnn"):
            found = sorted(Path(root).glob(f"*/lib/lib{name}.so.*"))
            folders += [str(library.parent) for library in found]
    if folders:
        os.environ[_VARIABLE] = ":".join(dict.fromkeys(folders))
