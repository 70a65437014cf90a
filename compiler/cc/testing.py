"""The command, and the real compilers that it stands in for."""

import os
import subprocess
from pathlib import Path
from typing import Any

from tools import runfiles

POLYLOOM = str(runfiles.path("compiler/compiler"))
TOOLS = runfiles.path("../polyloom_c_environment/prefix.txt").read_text()
COMPILERS = {"gcc": f"{TOOLS}/bin/gcc", "clang": os.environ["CC"]}

Result = subprocess.CompletedProcess[str]


def run(*command: str | Path, status: int = 0, **options: Any) -> Result:
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def cc(*arguments: str | Path, **options: Any) -> Result:
    return run(POLYLOOM, "cc", *arguments, **options)


def is_optimized(path: str | Path) -> bool:
    """Generated code first asks what the CPU has."""
    return b"__cpu_model" in Path(path).read_bytes()
