"""C programs on the emulator, against the plain compiler."""

import os
import re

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


def run_both(kernel, shrink, folder, *flags):
    """Returns a kernel's arrays from the emulator and from plain C."""
    workshop = suite.Workshop(folder, CC, shrink, 1)
    source, fast = suite.KERNELS[kernel], folder / "fast.o"
    for_gpu(f"-DSHRINK={shrink}", *flags, "-c", source, "-o", fast)
    plain = workshop.compile("plain", source, "-O1")
    return [workshop.results(workshop.link(each))[1] for each in (fast, plain)]


def launches(trace):
    return trace.read_text().count("cuLaunchKernel")


def copies(trace, direction):
    """The bytes of each copy, but for those of flags."""
    sizes = re.findall(rf"{direction} bytes: (\d+)", trace.read_text())
    return [int(size) for size in sizes if int(size) > 8]


@pytest.mark.parametrize("kernel", ["lu", "cholesky", "elimination"])
def test_factors_in_blocks_with_the_sources_bits(kernel, trace, tmp_path):
    actual, expected = run_both(kernel, 16, tmp_path)
    assert [a.tobytes() for a in actual] == [a.tobytes() for a in expected]
    steps = expected[0].size ** 0.5
    assert steps > 3 * 32
    assert 0 < launches(trace) < steps / 3
    for direction in ("uploaded", "downloaded"):
        assert len(copies(trace, direction)) == len(expected)


@pytest.mark.parametrize(
    "kernel", ["lu", "cholesky", "trmm", "back_substitution"]
)
def test_blocks_serve_sums_in_any_order(kernel, trace, tmp_path):
    suite.check(*run_both(kernel, 16, tmp_path, "--fp", "relaxed"))
    assert 0 < launches(trace) < 40


@pytest.mark.parametrize("kernel", ["jacobi_2d", "fdtd_2d"])
def test_arrays_stay_on_the_device_across_time(kernel, trace, tmp_path):
    _, arrays = run_both(kernel, 16, tmp_path)
    assert launches(trace) > 2 * len(arrays)
    for direction in ("uploaded", "downloaded"):
        sizes = copies(trace, direction)
        assert 0 < len(sizes) <= len(arrays)
        assert sum(sizes) <= sum(array.nbytes for array in arrays)


@pytest.mark.parametrize(
    "source", sorted(PROGRAMS.glob("*.c")), ids=lambda path: path.stem
)
def test_programs_with_traps(source, trace, tmp_path):
    for_gpu(source, "-w", "-lm", "-o", tmp_path / "fast")
    suite.call(CC, source, "-w", "-lm", "-o", tmp_path / "plain")
    assert suite.call(tmp_path / "fast") == suite.call(tmp_path / "plain")
    stays_on_the_host = source.stem in ("indirect", "rows")
    assert ("cuLaunchKernel" in trace.read_text()) != stays_on_the_host
