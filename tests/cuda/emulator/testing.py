"""Puts the emulator in the place of NVIDIA's libraries."""

import ctypes
import os

from tools import runfiles

FOLDER = runfiles.path("tests/cuda/emulator/libcuda.so.1").parent
# The emulator counts as a GPU, and would take hours to measure heavy kernels.
_UNMEASURED = {"POLYLOOM_RECIPES": "none"}


def environment(**settings: object) -> dict[str, str]:
    """Returns the environment in which a child process finds the emulator.

    Settings are those of README.md, as in `environment(fail="cuInit")`.
    """
    return {
        **_UNMEASURED,
        **os.environ,
        "LD_LIBRARY_PATH": str(FOLDER),
        **{
            f"POLYLOOM_EMULATOR_{name.upper()}": str(value)
            for name, value in settings.items()
        },
    }


def load() -> dict[str, ctypes.CDLL]:
    """Makes this process find the emulator, and returns its libraries."""
    os.environ.update(_UNMEASURED | dict(os.environ))
    return {
        path.name.partition(".")[0]: ctypes.CDLL(str(path))
        for path in sorted(FOLDER.glob("lib*.so.*"))
        if path.suffix[1:].isdigit()
    }
