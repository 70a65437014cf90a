"""What the compiler leaves to the process around it, and takes from it."""

import contextlib
import ctypes
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import polyloom
from polyloom import sdfg

CHAINS = """
import os, signal, sys, threading, time
import numpy as np
import polyloom, polyloom.sdfg

def chain(length):
    builder = polyloom.sdfg.Builder()
    x = builder.input("x", "float32", [33, 40])
    for k in range(40, 40 + length):
        x = x @ builder.constant(f"w{k}", np.ones((k, k + 1), "float32"))
    builder.output("y", x)
    return builder.finish()

def interrupt_the_work(threads):
    while len(os.listdir("/proc/self/task")) <= threads + 1:
        time.sleep(0.001)
    os.kill(os.getpid(), signal.SIGINT)

def works():
    return polyloom.compile(chain(1))(np.ones((33, 40), "float32"))[0, 0] == 40

"""
FORKS_MEANWHILE = (
    CHAINS
    + """
def compile_forever():
    while True:
        works()

os.environ["POLYLOOM_CACHE_MEGABYTES"] = "0"
threading.stack_size(64 << 10)
threading.Thread(target=compile_forever, daemon=True).start()
for delay in range(8):
    time.sleep(0.03 * delay)
    if os.fork() == 0:
        signal.alarm(60)
        os._exit(not works())
    assert os.wait()[1] == 0
os._exit(0)
"""
)
INTERRUPTED = (
    CHAINS
    + """
signal.signal(signal.SIGINT, signal.default_int_handler)
graph = chain(200)
threads = len(os.listdir("/proc/self/task"))
threading.Thread(target=interrupt_the_work, args=[threads]).start()
try:
    polyloom.compile(graph)
    sys.exit("not interrupted")
except KeyboardInterrupt:
    pass
if sys.argv[1] == "compile":
    assert works()
elif sys.argv[1] == "fork":
    if os.fork() == 0:
        sys.exit(not works())
    assert os.wait()[1] == 0
"""
)

# The bits of MXCSR that round down, up and to zero, and that flush subnormals.
MODES = [0x2000, 0x4000, 0x6000, 0x8040]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POLYLOOM_CACHE", str(tmp_path))


@contextlib.contextmanager
def float_mode(bits):
    libm = ctypes.CDLL("libm.so.6")
    before, during = (ctypes.c_uint32 * 8)(), (ctypes.c_uint32 * 8)()
    libm.fegetenv(before)
    during[:] = [*before[:7], before[7] | bits]
    libm.fesetenv(during)
    try:
        yield
        libm.fegetenv(during)
    finally:
        libm.fesetenv(before)
    assert during[7] & bits == bits


def names_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def scaling(factor):
    builder = sdfg.Builder()
    x = builder.input("x", "int64", [1])
    builder.output("y", x * builder.constant("w", np.array([factor])) + factor)
    return builder.finish()


@pytest.mark.parametrize("then", ["exit", "compile", "fork"])
def test_ctrl_c_cancels_a_compile(then):
    subprocess.check_call([sys.executable, "-B", "-c", INTERRUPTED, then])
    assert len(list(Path("programs").glob("*.entry"))) == (then != "exit")


def test_a_compile_leaves_the_handlers_of_signals_alone():
    script = """if True:
        import re, polyloom.sdfg
        def handled():
            status = open("/proc/self/status").read()
            masks = re.findall(r"Sig(?:Cgt|Ign):(.*)", status)
            return [int(mask, 16) % 2**31 for mask in masks]
        builder = polyloom.sdfg.Builder()
        builder.output("y", builder.input("x", "float32", [1]) + 1)
        before = handled()
        polyloom.compile(builder.finish())
        assert handled() == before"""
    subprocess.check_call([sys.executable, "-B", "-c", script])


def test_an_exception_while_a_weight_is_read_comes_through(monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    # By this path, no module is first imported while the patch is in place.
    monkeypatch.setattr("polyloom._export._arrays.to_core", interrupt)
    with pytest.raises(KeyboardInterrupt):
        polyloom.compile(torch.nn.Linear(2, 2), (torch.ones(2),))


def test_programs_hold_no_descriptor_and_stay_apart():
    for factor in 2, 3:
        polyloom.compile(scaling(factor)).save(f"times{factor}.so")
    before = names_in("/proc/self/fd")
    factors = [2, 3] * 100
    programs = [polyloom.load(f"times{factor}.so") for factor in factors]
    for factor in 2, 3, 4:
        factors.append(factor)
        programs.append(polyloom.compile(scaling(factor)))
    assert names_in("/proc/self/fd") == before
    x = np.array([1])
    assert [program(x)[0] for program in programs] == [2 * x for x in factors]


def test_saving_replaces_neither_a_header_nor_the_input():
    Path("g.sdfg.json").write_text(scaling(2).to_json())
    Path("model.h").write_text("struct mine;")
    program = polyloom.compile("g.sdfg.json")
    with pytest.raises(polyloom.Error, match=r"model\.h: .* did not write"):
        program.save("model.so")
    with pytest.raises(polyloom.Error, match="would replace the input"):
        program.save("./g.sdfg.json")
    assert names_in(".") == ["g.sdfg.json", "model.h", "programs"]


@pytest.mark.parametrize("bits", MODES)
def test_a_compile_ignores_the_floating_point_mode(bits, monkeypatch):
    monkeypatch.setenv("POLYLOOM_CACHE_MEGABYTES", "0")
    weights = np.array([1e-40, 0.1, -0.1, 3e-5, 1], "float32")

    def build():
        builder = sdfg.Builder()
        folded = builder.materialize(builder.constant("w", weights) / 3)
        builder.output("single", folded)
        builder.output("half", builder.materialize(folded.cast("float16")))
        builder.output("y", builder.input("x", "float32", [5]) * 0.1 + 1e-40)
        graph = builder.finish()
        # The source holds a digest of the weights.
        return graph.to_json(), polyloom.compile(graph).source

    with float_mode(bits):
        built = build()
    assert built == build()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("cpu", ["native", "x86-64"])
def test_halves_are_converted_as_by_pytorch_in_every_mode(dtype, cpu):
    def convert(half, single):
        return half.float(), single.to(dtype)

    half = torch.arange(-(2**15), 2**15).short().view(dtype)
    half = half[~half.isnan()]
    tie = (half.double() + half.roll(1).double()).float() / 2
    tie = tie[tie.isfinite()].view(torch.int32)
    single = torch.cat([tie - 1, tie, tie + 1]).view(torch.float32)
    single = single[~single.isnan()]
    expected = convert(half, single)
    program = polyloom.compile(convert, (half, single), cpu=cpu)
    program.threads = 1
    for bits in MODES:
        with float_mode(bits):
            actual = program(half, single)
        for a, b in zip(actual, expected, strict=True):
            assert torch.equal(a.view(torch.uint8), b.view(torch.uint8))


def test_a_fork_while_a_thread_with_a_small_stack_compiles():
    subprocess.run([sys.executable, "-c", FORKS_MEANWHILE], check=True)
