"""The `polyloom` command. It is outside the package, so as to import none."""

import os
import runpy
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    package = Path(__file__).parent / "polyloom"
    runpy.run_path(str(package / "_nvidia.py"))["announce_wheels"]()
    os.execv(package / "lib" / "polyloom", ["polyloom", *sys.argv[1:]])
