"""`--target cuda` in each command, on the emulator."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

from tests.cuda.emulator import testing
from tools import runfiles

POLYLOOM = runfiles.path("compiler/compiler")
CUDA = ["--target", "cuda"]

# Each array lies so that copying its whole hull would crash or show.
PROGRAM = """\
#define _DEFAULT_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

void scale(int rows, int columns, int ld, const float* from, float* to,
           int has_bias, const float* bias) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++) {
      to[i * ld + j] = 2 * from[i * ld + j];
      if (has_bias) to[i * ld + j] += bias[j];
    }
}

/* `count` floats, with an unreadable page behind them. */
static float* before_a_hole(int count) {
  char* pages = mmap(0, 3 << 12, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + (2 << 12), 1 << 12, PROT_NONE);
  float* array = (float*)(pages + (2 << 12)) - count;
  volatile float* on_the_cpu = array;
  while (count--) on_the_cpu[count] = count;
  return array;
}

int main(int argc, char** argv) {
  const int rows = atoi(argv[1]), columns = atoi(argv[2]), ld = atoi(argv[3]);
  const int count = (rows - 1) * ld + columns;
  float* from = before_a_hole(count);
  float* to = argc > 4 ? from : before_a_hole(count);
  scale(rows, columns, ld, from, to, argc > 9, 0);
  for (int i = 0; i < count; i++) printf("%g\\n", to[i]);
  return 0;
}
"""


class Net(torch.nn.Module):
    """Has weights, and two indices of which one must be 0 or 1."""

    def __init__(self):
        super().__init__()
        self.words = torch.nn.Parameter(torch.randn(20, 8))
        self.kinds = torch.nn.Parameter(torch.randn(2, 8))

    def forward(self, words, kinds):
        return (self.words[words] + self.kinds[kinds]).softmax(1)


def run(*command, status=0, **settings):
    result = subprocess.run(
        command,
        capture_output=True,
        text=True,
        env=testing.environment(**settings),
    )
    assert result.returncode == status, result.stderr
    return result


def polyloom(*arguments, **options):
    return run(POLYLOOM, *arguments, **options)


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    os.chdir(tmp_path_factory.mktemp("cuda"))
    torch.manual_seed(0)
    net = Net().requires_grad_(False)
    inputs = torch.tensor([19, 0, 7]), torch.tensor([1, 0, 1])
    torch.export.save(torch.export.export(net, inputs), "net.pt2")
    np.save("words.npy", inputs[0])
    np.save("kinds.npy", inputs[1])
    np.save("expected.npy", net(*inputs))
    polyloom("compile", "net.pt2", *CUDA, "--gpu", "sm_80", "-o", "net.so")
    Path("scale.c").write_text(PROGRAM)
    polyloom("cc", *CUDA, "-O0", "scale.c", "-o", "scale")
    run(os.environ["CC"], "scale.c", "-o", "plain")


INPUTS = ["--input", "words.npy", "--input", "kinds.npy"]


@pytest.mark.parametrize("architecture", [80, 90])
def test_runs_a_library_on_its_gpu_and_later_ones(architecture):
    polyloom("run", "net.so", *INPUTS, "-o", "y.npz", architecture=architecture)
    (actual,) = np.load("y.npz").values()
    np.testing.assert_allclose(actual, np.load("expected.npy"), atol=1e-6)


def test_checks_and_times_an_embedding_without_inputs():
    assert polyloom("check", "net.pt2", *CUDA).stdout.startswith("ok")
    assert "median" in polyloom("bench", "net.so", "--seconds", "0").stdout


class Digits(torch.nn.Module):
    """Shows the last bits of a sum in an input that it changes."""

    def forward(self, x, digits):
        digits.copy_(x.sum(1) * 1e9)
        return x + 1


def test_a_failed_check_names_the_stage_by_interpreting():
    inputs = torch.zeros(4, 256), torch.zeros(4, dtype=torch.int64)
    torch.export.save(torch.export.export(Digits(), inputs), "digits.pt2")
    result = polyloom("check", "digits.pt2", *CUDA, status=1)
    assert "FAILED digits" in result.stdout
    assert "first in the stage of fusing kernels" in result.stderr
    polyloom("check", "digits.pt2", *CUDA, "--fp", "strict")


def test_an_index_out_of_range_is_an_error():
    swapped = ["--input", "kinds.npy", "--input", "words.npy"]
    assert "out of" in polyloom("run", "net.so", *swapped, status=1).stderr


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"devices": 0}, "no CUDA device"),
        ({"memory": 100}, "bytes on the GPU"),
        ({"architecture": 75}, "kernels for sm_80 on a GPU of sm_75"),
        ({"fail": "cuLaunchKernelEx"}, "_kernel_0: "),
    ],
)
def test_nothing_falls_back_to_the_cpu(settings, message):
    for command in (
        [POLYLOOM, "run", "net.so", *INPUTS],
        ["./scale", "4", "4", "4"],
    ):
        result = run(*command, status=1, **settings)
        assert message in result.stderr
        assert not result.stdout


def test_the_cpu_target_calls_nothing_of_cuda():
    polyloom("run", "net.pt2", *INPUTS, trace="cpu.trace")
    assert not Path("cpu.trace").exists()


def test_a_library_needs_no_openmp():
    assert b"libgomp" not in Path("net.so").read_bytes()


def test_wrong_usage():
    polyloom("check", "net.pt2", "--gpu", "sm_90", status=2)
    polyloom("check", "net.pt2", *CUDA, "--gpu", "h100", status=2)
    polyloom("cc", "--target", "metal", "scale.c", status=2)
    result = polyloom("run", "net.so", "--target", "openmp", status=1)
    assert "compiled for --target cuda" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "copies_in", "launches"),
    [
        (["20", "30", "30"], 1, True),
        (["20", "30", "70"], 2, True),
        (["20", "30", "30", "in place"], 0, False),
    ],
    ids=["whole", "part", "overlapping"],
)
def test_a_region_touches_only_its_own_memory(
    arguments, copies_in, launches, tmp_path
):
    trace = tmp_path / "trace"
    trace.touch()
    actual = run("./scale", *arguments, trace=trace)
    assert actual.stdout == run("./plain", *arguments).stdout
    assert trace.read_text().count("cuMemcpyHtoD") == copies_in
    assert ("cuLaunchKernelEx" in trace.read_text()) == launches


def test_checks_a_c_program():
    command = ["check", "scale.c", *CUDA, "--", "5", "6", "7"]
    assert polyloom(*command).stdout.startswith("ok")
    assert "no CUDA device" in polyloom(*command, status=1, devices=0).stderr


def test_embedded_kernels_compile_without_warnings():
    polyloom("compile", "scale.c", *CUDA, "--emit", "source", "-o", "fast.c")
    warnings = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
    run(os.environ["CC"], "-std=c99", *warnings, "fast.c", "-o", "fast")
    assert run("./fast", "1", "3", "3").stdout == "0\n2\n4\n"
