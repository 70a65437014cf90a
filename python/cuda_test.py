"""target="cuda", on the emulator. PyTorch's side of a GPU is a mock."""

import contextlib
import ctypes
import math
import types

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import polyloom
from polyloom import _arrays
from tests.cuda.emulator import testing

DRIVER = testing.load()["libcuda"]


def call(function, *arguments):
    assert getattr(DRIVER, function)(*arguments) == 0, function


class OnDevice(torch.Tensor):
    """Has the shape of a tensor, and its elements in the emulator's memory."""

    is_cpu, is_cuda, device = False, True, torch.device("cuda", 0)

    @classmethod
    def of(cls, host):
        tensor = host.as_subclass(cls)
        tensor.address = ctypes.c_void_p()
        size, source = (
            ctypes.c_size_t(host.nbytes),
            ctypes.c_void_p(host.data_ptr()),
        )
        call("cuMemAlloc_v2", ctypes.byref(tensor.address), size)
        call("cuMemcpyHtoDAsync_v2", tensor.address, source, size, None)
        call("cuStreamSynchronize", None)
        return tensor

    def data_ptr(self):
        return self.address.value

    def fetch(self):
        host = torch.empty(self.shape)
        size, target = (
            ctypes.c_size_t(host.nbytes),
            ctypes.c_void_p(host.data_ptr()),
        )
        call("cuMemcpyDtoHAsync_v2", target, self.address, size, None)
        call("cuStreamSynchronize", None)
        return host


@pytest.fixture
def model():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(6, 5), nn.ReLU(), nn.Softmax(-1))


def test_host_tensors(model):
    x = torch.randn(6, 4).t()
    program = polyloom.compile(model, x, target="cuda")
    assert "__global__" in program.source
    assert_close(program(x), model(x))
    options = {"target": "cuda", "fallback": False}
    with torch.no_grad():
        ours = torch.compile(model, backend="polyloom", options=options)
        assert_close(ours(x), model(x))


def test_device_pointers_on_the_current_stream(model, monkeypatch):
    context, stream = ctypes.c_void_p(), ctypes.c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxPushCurrent_v2", context)
    call("cuStreamCreate", ctypes.byref(stream), 1)  # Apart from the default.
    x = torch.randn(4, 6)
    program = polyloom.compile(model, x, target="cuda")
    on_cpu = polyloom.compile(model, x)

    def empty(shape, dtype, device):
        return OnDevice.of(torch.full(shape, math.nan))

    family = _arrays.torch_family()
    current = types.SimpleNamespace(cuda_stream=stream.value)
    monkeypatch.setattr(family, "empty", empty)
    monkeypatch.setattr(family, "to_device", lambda tensor, device: tensor)
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: current)
    result = program(OnDevice.of(x))
    call("cuStreamSynchronize", stream)
    assert_close(result.fetch(), model(x))
    with pytest.raises(polyloom.Error, match="the target is not 'cuda'"):
        on_cpu(OnDevice.of(x))


def test_without_a_gpu_a_program_can_still_be_saved(
    model, monkeypatch, tmp_path
):
    x = torch.randn(4, 6)
    with monkeypatch.context() as patch:
        patch.setenv("POLYLOOM_EMULATOR_DEVICES", "0")
        program = polyloom.compile(model, x, target="cuda")
        program.save(tmp_path / "model.so")
        with pytest.raises(polyloom.Error, match=r"GPU|CUDA"):
            program(x)
    assert_close(polyloom.load(tmp_path / "model.so")(x), model(x))
