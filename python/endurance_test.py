"""Very many calls, very large tensors, and worker processes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import polyloom


def resident_kilobytes():
    status = Path("/proc/self/status").read_text()
    return int(re.findall(r"VmRSS:\s*(\d+)", status)[0])


def test_a_million_calls_do_not_grow_memory():
    x = torch.ones(4, 4)
    program = polyloom.compile(lambda x: (x @ x).softmax(0) @ x, (x,))
    for _ in range(1000):
        program(x)
    before = resident_kilobytes()
    for _ in range(1_000_000):
        y = program(x)
    # One byte a call would be a thousand.
    assert resident_kilobytes() - before < 500
    assert torch.equal(y, x)


def test_more_elements_than_an_int_can_count():
    def model(x):
        return x + 1, x.sum(1), x.flatten().argmax(), x[-1, -3:].clone()

    # Pages that are only read take no memory.
    x = np.zeros((2**15 + 1, 2**16 + 3), "int8")
    x[0, 0], x[-1, -2] = 5, 7
    assert x.size > 2**31
    plus, sums, place, tail = polyloom.compile(model, (torch.from_numpy(x),))(x)
    assert (plus[0, 0], plus[-1, -2], plus.min()) == (6, 8, 1)
    assert (sums[0], sums[-1], sums.sum()) == (5, 7, 12)
    assert place == x.size - 2
    assert tail.tolist() == [0, 7, 0]


WORKERS = """
import multiprocessing
import sys

import numpy as np

import polyloom

program = polyloom.load("square.so")
program.threads = 2


def corner(value):
    return program(np.full((256, 256), value, "float32"))[-1, -1]


if __name__ == "__main__":
    assert corner(1) == 256  # The parent has threads before it forks.
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        assert pool.map_async(corner, [2, 3]).get(60) == [1024, 2304]
    assert corner(1) == 256
"""


@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.parametrize("runtime", ["GNU", "LLVM"])
def test_worker_processes(start, runtime, tmp_path):
    program = polyloom.compile(lambda x: x @ x, (torch.ones(256, 256),))
    program.save(tmp_path / "square.so")
    (tmp_path / "workers.py").write_text(WORKERS)
    gnu = Path(os.environ["CC"]).parents[1] / "lib/libgomp.so.1"
    preload = {"LD_PRELOAD": str(gnu)} if runtime == "GNU" else {}
    subprocess.check_call(
        [sys.executable, "-B", "workers.py", start],
        cwd=tmp_path,
        env=os.environ | preload,
    )


PEAK = """
import re
import sys

import numpy as np

import polyloom


def peak():
    status = open("/proc/self/status").read()
    return int(re.findall(r"VmHWM:\\s*(\\d+)", status)[0])


before = peak()
program = polyloom.compile(sys.argv[1])
growth = peak() - before
program.save("again.so")
x = np.ones((8, 1024), "float32")
assert np.array_equal(program(x), x * 2**40)
assert np.array_equal(polyloom.load("again.so")(x), x * 2**40)
print(growth << 10)
"""


def test_weights_are_never_in_memory_twice(tmp_path):
    model = torch.nn.Sequential(
        *(torch.nn.Linear(1024, 1024, bias=False) for _ in range(40))
    )
    for layer in model:
        torch.nn.init.constant_(layer.weight, 2 / 1024)

    def growth(model):
        path = tmp_path / "model.pt2"
        program = torch.export.export(model, (torch.ones(8, 1024),))
        torch.export.save(program, path)
        command = sys.executable, "-B", "-c", PEAK, path
        return int(subprocess.check_output(command, cwd=tmp_path))

    # The same work on one tied weight tells what the compiler itself takes.
    tied = torch.nn.Sequential(*[model[0]] * 40)
    assert growth(model) - growth(tied) < 1.3 * 40 * model[0].weight.nbytes
