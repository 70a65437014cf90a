"""The emulator runs right programs, and catches each kind of wrong one."""

import contextlib
import ctypes
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_size_t, c_void_p

import numpy as np
import pytest

from tests.cuda.emulator import testing

LIBRARIES = testing.load()
CUDA, NVRTC = LIBRARIES["libcuda"], LIBRARIES["libnvrtc"]
NON_BLOCKING = 1
GLOBAL, THREAD_LOCAL, RELAXED = range(3)

# The bodies of kernels on 2 blocks of 64 threads, with 128 floats in x and y.
KERNELS = {
    "reverse": "s[t] = x[i]; __syncthreads(); y[i] = s[63 - t];",
    "warp_sum": """float v = x[i];
        for (int m = 16; m > 0; m /= 2) v += __shfl_xor_sync(~0u, v, m);
        y[i] = v;""",
    "wide_copy": "if (t % 4 == 0) *(Wide*)&y[i] = *(const Wide*)&x[i];",
    "neighbouring_bytes": "((char*)y)[i] = 0;",
    "flag": "y[0] = 1;",
    "order": "y[i] = Tick();",
    "undefined_shared": "y[i] = s[t];",
    "undefined_local": "float v[2]; y[i] = v[t % 2];",
    "no_barrier": "s[t] = x[i]; y[i] = s[63 - t];",
    "no_second_barrier": """s[t] = x[i]; __syncthreads();
        y[i] = s[63 - t]; s[t] = 0;""",
    "shuffle_as_barrier": """float v = s[0];
        v = __shfl_xor_sync(~0u, v, 1); if (t == 5) s[0] = v;""",
    "two_writers": "y[i / 2] = i;",
    "two_blocks": "if (t == 0) y[0] += 1;",
    "barrier_in_branch": "if (t < 32) __syncthreads();",
    "two_barriers": "if (t < 32) __syncthreads();\n else __syncthreads();",
    "half_a_warp": "if (t < 16) y[i] = __shfl_xor_sync(~0u, x[i], 1);",
    "read_beyond": "y[i] = x[i + 1];",
    "write_before": "y[i - 1] = 0;",
    "shared_beyond": "s[t + 1] = 0;",
    "local_beyond": "float v[4] = {}; y[i] = v[t];",
    "misaligned_load": "if (i == 1) *(Wide*)y = *(const Wide*)&x[i];",
    "misaligned_store": "if (i == 2) *(Wide*)&y[i] = *(const Wide*)x;",
}
SOURCE = """\
extern __shared__ __align__(16) float s[];
struct alignas(16) Wide { float lanes[4]; };
__attribute__((no_sanitize("thread"))) static int Tick() {
  static int count;
  return count++ % 128;
}
""" + "".join(
    f"""extern "C" __global__ void __launch_bounds__(64)
    {name}(const float* __restrict__ x, float* __restrict__ y) {{
  const int t = threadIdx.x, i = blockIdx.x * 64 + t;
  {body}
}}
"""
    for name, body in KERNELS.items()
)
X = np.arange(128, dtype=np.float32)


def new(function, *arguments):
    handle = c_void_p()
    assert function(byref(handle), *arguments) == 0
    return handle


@pytest.fixture(scope="module")
def image():
    program = new(
        NVRTC.nvrtcCreateProgram, SOURCE.encode(), None, 0, None, None
    )
    options = (ctypes.c_char_p * 1)(b"--gpu-architecture=sm_80")
    status = NVRTC.nvrtcCompileProgram(program, 1, options)
    text = ctypes.create_string_buffer(1 << 22)
    NVRTC.nvrtcGetProgramLog(program, text)
    assert status == 0, text.value.decode()
    assert NVRTC.nvrtcGetCUBIN(program, text) == 0
    return text


class Device:
    def __init__(self, image):
        self.module = new(CUDA.cuModuleLoadData, image)
        self.stream = new(CUDA.cuStreamCreate, NON_BLOCKING)
        self.x = new(CUDA.cuMemAlloc_v2, c_size_t(X.nbytes))
        self.y = new(CUDA.cuMemAlloc_v2, c_size_t(X.nbytes))
        self.result = np.zeros_like(X)

    def upload(self, stream=None):
        host, size = c_void_p(X.ctypes.data), c_size_t(X.nbytes)
        stream = stream or self.stream
        assert CUDA.cuMemcpyHtoDAsync_v2(self.x, host, size, stream) == 0

    def launch(self, name, grid=2, block=64, shared=256):
        function = new(CUDA.cuModuleGetFunction, self.module, name.encode())
        values = (c_void_p * 2)(*map(ctypes.addressof, [self.x, self.y]))
        sizes = (grid, 1, 1, block, 1, 1, shared)
        return CUDA.cuLaunchKernel(function, *sizes, self.stream, values, None)

    def download(self):
        host, size = c_void_p(self.result.ctypes.data), c_size_t(X.nbytes)
        assert CUDA.cuMemcpyDtoHAsync_v2(host, self.y, size, self.stream) == 0

    def finish(self):
        self.download()
        return CUDA.cuStreamSynchronize(self.stream)

    def run(self, name):
        self.upload()
        assert self.launch(name) == 0
        return self.finish()


@pytest.fixture
def device(image):
    assert CUDA.cuInit(0) == 0
    with current(0):
        yield Device(image)


REVERSED = X.reshape(2, 64)[:, ::-1].ravel()
RESULTS = {
    "reverse": REVERSED,
    "warp_sum": X.reshape(4, 32).sum(1).repeat(32),
    "wide_copy": X,
    "neighbouring_bytes": np.where(X < 32, 0, np.nan),
    "flag": np.where(X < 1, 1, np.nan),
    "undefined_shared": X * np.nan,
    "undefined_local": X * np.nan,
}
FAULTS = {
    "no_barrier": "race",
    "no_second_barrier": "race",
    "shuffle_as_barrier": "race",
    "two_writers": "race",
    "two_blocks": "race",
    "barrier_in_branch": "divergence",
    "two_barriers": "divergence",
    "half_a_warp": "divergence",
    "read_beyond": "4 bytes at byte 512 of 512 allocated",
    "write_before": "4 bytes at byte -4 of 512 allocated",
    "shared_beyond": "at byte 256 of 256 in shared memory",
    "local_beyond": "out of bounds of an array",
    "misaligned_load": "misaligned",
    "misaligned_store": "misaligned",
}


@pytest.mark.parametrize("name", RESULTS)
def test_runs(device, name):
    assert device.run(name) == 0
    np.testing.assert_array_equal(device.result, RESULTS[name])


@pytest.mark.parametrize("name", FAULTS)
def test_catches(device, name, capfd):
    status = device.run(name)
    assert status != 0
    assert FAULTS[name] in capfd.readouterr().err
    assert CUDA.cuCtxSynchronize() == status


def test_varies_the_order_of_threads_and_blocks(device):
    orders = set()
    for _ in range(12):
        assert device.run("order") == 0
        assert sorted(device.result) == list(X)
        orders.add(tuple(device.result))
    assert len(orders) == 12
    assert {order[0] < 64 for order in orders} == {False, True}


@pytest.mark.parametrize(
    "sizes",
    [{"grid": 0}, {"grid": 1 << 31}, {"block": 65}, {"shared": 48 * 1024 + 1}],
)
def test_refuses_a_launch_beyond_the_limits(device, sizes):
    assert device.launch("reverse", **sizes) != 0


def test_a_kernel_cannot_read_host_memory(device, capfd):
    device.x = c_void_p(X.ctypes.data)
    assert device.launch("reverse") == 0
    assert device.finish() != 0
    assert "not allocated" in capfd.readouterr().err


def test_the_host_cannot_read_device_memory():
    script = """if True:
        from ctypes import *
        cuda, handle = CDLL("libcuda.so.1"), c_void_p()
        assert cuda.cuInit(0) == 0
        assert cuda.cuDevicePrimaryCtxRetain(byref(handle), 0) == 0
        assert cuda.cuCtxPushCurrent_v2(handle) == 0
        assert cuda.cuMemAlloc_v2(byref(handle), c_size_t(4)) == 0
        string_at(handle, 4)
    """
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, env=testing.environment())
    assert result.returncode == -signal.SIGSEGV


def test_nothing_runs_before_a_wait(device):
    device.upload()
    assert device.launch("reverse") == 0
    device.download()
    assert not device.result.any()
    assert CUDA.cuStreamSynchronize(device.stream) == 0
    np.testing.assert_array_equal(device.result, REVERSED)


@pytest.mark.parametrize("waits", [False, True])
def test_only_an_event_orders_two_streams(device, waits):
    other = new(CUDA.cuStreamCreate, NON_BLOCKING)
    device.upload(other)
    if waits:
        event = new(CUDA.cuEventCreate, 0)
        assert CUDA.cuEventRecord(event, other) == 0
        assert CUDA.cuStreamWaitEvent(device.stream, event, 0) == 0
    assert device.launch("reverse") == device.finish() == 0
    assert np.isnan(device.result).all() != waits


def test_a_captured_kernel_runs_only_in_its_graph(device):
    graph = c_void_p()
    device.upload()
    assert CUDA.cuStreamBeginCapture_v2(device.stream, 1) == 0
    assert device.launch("reverse") == 0
    assert CUDA.cuStreamEndCapture(device.stream, byref(graph)) == 0
    assert device.finish() == 0
    assert np.isnan(device.result).all()
    executable = new(CUDA.cuGraphInstantiateWithFlags, graph, c_size_t(0))
    assert CUDA.cuGraphLaunch(executable, device.stream) == device.finish() == 0
    np.testing.assert_array_equal(device.result, REVERSED)


@contextlib.contextmanager
def current(ordinal):
    context = new(CUDA.cuDevicePrimaryCtxRetain, ordinal)
    assert CUDA.cuCtxPushCurrent_v2(context) == 0
    yield
    assert CUDA.cuCtxPopCurrent_v2(None) == 0
    assert CUDA.cuDevicePrimaryCtxRelease_v2(ordinal) == 0


def in_another_thread(function):
    with ThreadPoolExecutor() as pool:
        return pool.submit(current(0)(function)).result()


def end_capture(stream):
    return CUDA.cuStreamEndCapture(stream, byref(c_void_p()))


@pytest.mark.parametrize("is_own", [False, True])
@pytest.mark.parametrize("of_thread", [GLOBAL, THREAD_LOCAL, RELAXED])
@pytest.mark.parametrize("of_capture", [GLOBAL, THREAD_LOCAL, RELAXED])
def test_an_allocation_spoils_a_capture(device, of_capture, of_thread, is_own):
    def allocate():
        mode = ctypes.c_int(of_thread)
        CUDA.cuThreadExchangeStreamCaptureMode(byref(mode))
        status = CUDA.cuMemAlloc_v2(byref(c_void_p()), c_size_t(4))
        CUDA.cuThreadExchangeStreamCaptureMode(byref(mode))
        return status

    modes = {of_capture, of_thread}
    spoils = RELAXED not in modes if is_own else modes == {GLOBAL}
    assert CUDA.cuStreamBeginCapture_v2(device.stream, of_capture) == 0
    statuses = [
        allocate() if is_own else in_another_thread(allocate),
        device.launch("reverse"),
        end_capture(device.stream),
    ]
    assert [status != 0 for status in statuses] == [spoils] * 3


def test_a_wait_for_the_device_spoils_even_a_relaxed_capture(device):
    assert CUDA.cuStreamBeginCapture_v2(device.stream, RELAXED) == 0
    with current(1):
        assert CUDA.cuCtxSynchronize() == 0
    assert in_another_thread(CUDA.cuCtxSynchronize) != 0
    assert end_capture(device.stream) != 0


@pytest.mark.parametrize("mode", [GLOBAL, RELAXED])
def test_only_a_relaxed_capture_ends_in_another_thread(device, mode):
    assert CUDA.cuStreamBeginCapture_v2(device.stream, mode) == 0
    status = in_another_thread(lambda: end_capture(device.stream))
    assert (status == 0) == (mode == RELAXED)


@pytest.mark.parametrize("flags", [0, NON_BLOCKING])
def test_the_legacy_stream_spoils_the_capture_of_a_blocking_one(device, flags):
    stream = new(CUDA.cuStreamCreate, flags)
    assert CUDA.cuStreamBeginCapture_v2(stream, RELAXED) == 0
    status = CUDA.cuMemsetD8Async(device.x, 0, c_size_t(4), None)
    assert (status == 0) == (end_capture(stream) == 0) == bool(flags)


@pytest.mark.parametrize("part", ["stream", "x"])
def test_a_launch_takes_nothing_of_the_other_device(device, image, part, capfd):
    with current(1):
        second = Device(image)
        assert second.run("reverse") == 0
        np.testing.assert_array_equal(second.result, REVERSED)
        setattr(second, part, getattr(device, part))
        assert second.launch("reverse") != 0
    assert "another device" in capfd.readouterr().err


def test_a_fault_stays_on_its_device(device, image):
    with current(1):
        assert Device(image).run("read_beyond") != 0
        with current(0):
            assert device.run("reverse") == 0


def test_fails_the_call_that_it_is_told_to(device, monkeypatch):
    monkeypatch.setenv("POLYLOOM_EMULATOR_FAIL", "2")
    assert [CUDA.cuCtxSynchronize() != 0 for _ in range(3)] == [0, 1, 0]
    monkeypatch.setenv("POLYLOOM_EMULATOR_FAIL", "cuLaunchKernel")
    assert device.launch("reverse") != 0
