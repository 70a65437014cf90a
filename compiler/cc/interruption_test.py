"""A signal leaves no folder and no child behind."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from tools import runfiles

POLYLOOM = runfiles.path("compiler/compiler")
SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]

# It tells its parent and itself through a pipe, and waits for a signal.
WAITER = r"""
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static void Save(int number) { _exit(fopen("saved", "w") == NULL); }
int main(void) {
  signal(SIGTERM, getenv("IS_DEAF") ? SIG_IGN : Save);
  FILE* pipe = fopen("pipe", "w");
  fprintf(pipe, "%d %d", getppid(), getpid());
  fclose(pipe);
  pause();
}
"""


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("POLYLOOM_CC", os.environ["CC"])
    Path("tmp").mkdir()
    Path("waiter.c").write_text(WAITER)
    os.mkfifo("pipe")


@pytest.fixture
def _waiting_compiler(monkeypatch):
    """Like gcc, it leaves the work to a child, to which it passes no signal."""
    subprocess.check_call([os.environ["CC"], "waiter.c", "-o", "waiter"])
    Path("compiler").write_text("#!/bin/sh\n./waiter\nexit 1\n")
    Path("compiler").chmod(0o700)
    monkeypatch.setenv("POLYLOOM_CC", "./compiler")


def interrupt(arguments, *numbers, ignored=()):
    def dispose():
        for x in SIGNALS:
            signal.signal(x, signal.SIG_IGN if x in ignored else signal.SIG_DFL)

    process = subprocess.Popen([POLYLOOM, *arguments], preexec_fn=dispose)
    children = Path("pipe").read_text().split()
    assert any(Path("tmp").iterdir())
    for number in numbers:
        process.send_signal(number)
    assert process.wait() == -numbers[-1]
    assert not any(Path("tmp").iterdir())
    assert not any(Path("/proc", child).exists() for child in children)


@pytest.mark.usefixtures("_waiting_compiler")
@pytest.mark.parametrize("number", SIGNALS)
def test_the_real_compiler_ends(number):
    Path("k.c").write_text("""void f(int n, float a[n][n]) {
      for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) a[i][j] *= 2;
    }""")
    interrupt(["cc", "-O2", "-c", "k.c"], number)


@pytest.mark.usefixtures("_waiting_compiler")
def test_a_child_that_does_not_listen_is_killed(monkeypatch):
    monkeypatch.setenv("IS_DEAF", "1")
    interrupt(["cc", "-c", "waiter.c"], signal.SIGTERM)


@pytest.mark.parametrize("command", ["run", "check", "bench"])
def test_the_program_gets_the_signal(command):
    interrupt([command, "waiter.c"], signal.SIGTERM)
    assert Path("saved").exists()


def test_an_ignored_signal_stays_so():
    numbers = signal.SIGHUP, signal.SIGTERM
    interrupt(["run", "waiter.c"], *numbers, ignored=[signal.SIGHUP])
