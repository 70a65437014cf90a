"""Lets pip build the package, by way of Bazel. The hooks are PEP 517's."""

import shutil
import subprocess
import tempfile
from pathlib import Path


def build_wheel(
    wheel_directory: str,
    config_settings: object = None,
    metadata_directory: str | None = None,
) -> str:
    # No server and no files stay behind, other than the shared disk cache.
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(
            [
                "tools/bazel",
                "--batch",
                f"--output_base={scratch}/output",
                "build",
                "--experimental_convenience_symlinks=ignore",
                "//python:wheel",
            ],
            check=True,
        )
        (wheel,) = Path(scratch).glob(
            "output/execroot/*/bazel-out/*/bin/python/*.whl"
        )
        shutil.copyfile(wheel, Path(wheel_directory) / wheel.name)
    return wheel.name


class UnsupportedOperation(Exception):
    """Tells a build frontend to do without what it asked for."""


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("the repository is the source distribution")
