"""target="cuda", on the emulator. PyTorch's side of a GPU is a mock."""

import contextlib
import ctypes
import math
import types

import pytest
import torch
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional as F
from torch.testing import assert_close

import polyloom
from polyloom import _arrays, _decompose, _draws, _fx, _gpu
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


def traced_on_a_gpu(function, *shapes):
    """The graph and what stays with PyTorch. Fake tensors need no GPU."""
    with FakeTensorMode():
        inputs = [
            torch.empty(x, device="cuda", dtype=torch.half) for x in shapes
        ]
        module = make_fx(function)(*inputs)
        left = _draws.hoist(module, False) | _gpu.leave_to_torch(module)
    assert set(_decompose.decompose(module, may_guard=True)) <= left
    return module, {_fx.operator_name(node) for node in left}


@pytest.mark.parametrize("kind", ["flash", "efficient", "cudnn"])
def test_only_small_attention_is_compiled(kind):
    name = f"_scaled_dot_product_{kind}_attention"
    op = getattr(torch.ops.aten, name).default
    extra = () if kind == "flash" else (None, False)

    def attend(q, k):
        y = op(q, k, k, *extra, is_causal=True, scale=0.3)[0]
        return y.transpose(1, 2).flatten(2)

    small, large = (1, 2, 8, 16), (1, 2, 2048, 16)
    module, left = traced_on_a_gpu(attend, small, small)
    assert not left
    q, k = torch.randn(2, 1, 8, 2, 16).transpose(2, 3)
    expected = F.scaled_dot_product_attention(
        q, k, k, is_causal=True, scale=0.3
    )
    assert_close(module(q, k), expected.transpose(1, 2).flatten(2))
    for shapes in [(large, large), (small, (1, 2, 9, 16))]:
        assert traced_on_a_gpu(attend, *shapes)[1] == {name}


def test_dropout_on_a_gpu_is_drawn_ahead():
    def layers(x):
        return torch.native_dropout(x.sin().t(), 0.25, True)[0].cos()

    module, left = traced_on_a_gpu(layers, (4, 8))
    assert left == {"empty_permuted", "native_dropout"}
    [draw] = module.graph.find_nodes(
        op="call_function", target=torch.ops.aten.native_dropout.default
    )
    assert draw.args[0].args == ([8, 4], [1, 0])


def test_tf32_follows_pytorch(monkeypatch):
    assert _gpu.tf32_of_torch() == "convolutions"
    monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", True)
    assert _gpu.tf32_of_torch() is True
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    assert _gpu.tf32_of_torch() == "products"
