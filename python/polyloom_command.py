"""The `polyloom` command. It is outside the package, so as to import none."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores these, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    command = Path(__file__).parent / "polyloom" / "lib" / "polyloom"
    os.execv(command, ["polyloom", *sys.argv[1:]])
