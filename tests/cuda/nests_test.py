"""C programs on the emulator, against the plain compiler."""

import os

import pytest

from benchmarks.nests import suite
from tests.cuda import toolkit
from tests.cuda.emulator import testing as emulator
from tools import runfiles

CC = os.environ["CC"]
SHRINK = 32
PROGRAMS = runfiles.path("frontends/c/testdata")


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    return suite.Workshop(tmp_path_factory.mktemp("nests"), CC, SHRINK, 1)


@pytest.fixture
def trace(tmp_path, monkeypatch):
    """Switches to the emulator, and returns the file of its calls."""
    path = tmp_path / "trace"
    for name, value in emulator.environment(
        trace=path, sources=tmp_path
    ).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("POLYLOOM_CC", CC)
    return path


def for_gpu(*arguments):
    suite.call(suite.POLYLOOM, "cc", "--target", "cuda", "-O1", *arguments)


@pytest.mark.parametrize("kernel", suite.KERNELS)
def test_the_suite(workshop, kernel, trace, tmp_path):
    source, fast = suite.KERNELS[kernel], tmp_path / "fast.o"
    for_gpu(f"-DSHRINK={SHRINK}", "-c", source, "-o", fast)
    plain = workshop.compile("plain", source, "-O1")
    _, actual = workshop.results(workshop.link(fast))
    _, expected = workshop.results(workshop.link(plain))
    suite.check(actual, expected)
    assert "cuLaunchKernel" in trace.read_text()
    assert toolkit.spills(tmp_path) == {}


@pytest.mark.parametrize(
    "source", sorted(PROGRAMS.glob("*.c")), ids=lambda path: path.stem
)
def test_programs_with_traps(source, trace, tmp_path):
    for_gpu(source, "-w", "-lm", "-o", tmp_path / "fast")
    suite.call(CC, source, "-w", "-lm", "-o", tmp_path / "plain")
    assert suite.call(tmp_path / "fast") == suite.call(tmp_path / "plain")
    assert "cuLaunchKernel" in trace.read_text()
