"""Shows what a long compile is doing, on a terminal or in a notebook."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

_QUIET_SECONDS = 3
_WIDTH = 79
_current = threading.local()


class _Line:
    """It is written over each second, and cleared at the end."""

    def __init__(self) -> None:
        self.stage = ""
        self._start = time.monotonic()
        self._ended = threading.Event()
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    def end(self) -> None:
        self._ended.set()
        self._writer.join()

    def _write(self) -> None:
        if self._ended.wait(_QUIET_SECONDS):
            return
        while not self._ended.is_set():
            seconds = time.monotonic() - self._start
            _show(f"polyloom: {seconds:.0f} s, {self.stage}")
            self._ended.wait(1)
        _show("")


def _show(text: str) -> None:
    print(f"{text:{_WIDTH}.{_WIDTH}}", end="\r", file=sys.stderr, flush=True)


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or bool(
        sys.stderr and sys.stderr.isatty()
    )


def report(stage: str) -> None:
    if line := getattr(_current, "line", None):
        line.stage = stage


@contextlib.contextmanager
def shown(stage: str) -> Iterator[None]:
    """The outermost one decides when the time starts."""
    with contextlib.ExitStack() as stack:
        if _is_watched() and not getattr(_current, "line", None):
            _current.line = _Line()
            stack.callback(delattr, _current, "line")
            stack.callback(_current.line.end)
        report(stage)
        yield
