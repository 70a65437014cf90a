"""Finds the environment of the plotting libraries."""

from pathlib import Path

from tools import runfiles

PREFIX = Path(
    runfiles.path("../polyloom_plots_environment/prefix.txt").read_text()
)
