"""target="cuda", on the emulator. PyTorch's side of a GPU is a mock."""

import contextlib
import ctypes
import functools
import math
import re
import types

import pytest
import torch
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn import functional as F
from torch.testing import assert_close

import polyloom
from polyloom import _arrays, _backend, _decompose, _draws, _fx, _gpu
from polyloom._executable import Executable
from polyloom._options import Options
from tests.cuda.emulator import testing

DRIVER = testing.load()["libcuda"]
aten = torch.ops.aten


def call(function, *arguments):
    assert getattr(DRIVER, function)(*arguments) == 0, function


class OnDevice(torch.Tensor):
    """Has the shape of a tensor, and its elements in the emulator's memory."""

    is_cpu, is_cuda, device = False, True, torch.device("cuda", 0)

    @classmethod
    def of(cls, host, index=0):
        tensor = host.as_subclass(cls)
        tensor.device = torch.device("cuda", index)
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


def test_a_candidate_that_faults_is_a_warning(monkeypatch, tmp_path):
    monkeypatch.setenv("POLYLOOM_EMULATOR_MULTIPROCESSORS", "1")
    monkeypatch.setenv(
        "POLYLOOM_EMULATOR_SABOTAGE", "mma.sync => *(int*)8 = 1;"
    )
    monkeypatch.setenv("POLYLOOM_RECIPES", str(tmp_path / "recipes.json"))
    model, x = nn.Linear(64, 64).half(), torch.randn(32, 64).half()
    with pytest.warns(UserWarning, match="is dropped .*ILLEGAL_ADDRESS"):
        program = polyloom.compile(
            model, x, target="cuda", vendor_libraries="off"
        )
    assert_close(program(x), model(x), rtol=2e-3, atol=2e-3)


@contextlib.contextmanager
def current(device):
    """As torch.cuda.device."""
    context = ctypes.c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device.index)
    call("cuCtxPushCurrent_v2", context)
    yield
    call("cuCtxPopCurrent_v2", None)


@pytest.fixture
def call_on(monkeypatch):
    """Calls a program with a tensor on a device that is not the current one."""

    def empty(shape, dtype, device):
        return OnDevice.of(torch.full(shape, math.nan), device.index)

    family = _arrays.torch_family()
    stream = types.SimpleNamespace()
    monkeypatch.setattr(family, "empty", empty)
    monkeypatch.setattr(family, "to_device", lambda tensor, device: tensor)
    monkeypatch.setattr(torch.cuda, "device", current)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "synchronize", lambda: None)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda: stream)

    def call_on(index, program, x):
        handle, device = ctypes.c_void_p(), torch.device("cuda", index)
        with current(device):
            # Apart from the default stream.
            call("cuStreamCreate", ctypes.byref(handle), 1)
            x = OnDevice.of(x, index)
        stream.cuda_stream = handle.value
        result = program(x)
        with current(device):
            call("cuStreamSynchronize", handle)
            return result.fetch()

    return call_on


def test_device_pointers_on_the_current_stream(model, call_on):
    x = torch.randn(4, 6)
    program = polyloom.compile(model, x, target="cuda")
    for index in (0, 1, 0):
        assert_close(call_on(index, program, x), model(x))
    with pytest.raises(polyloom.Error, match="the target is not 'cuda'"):
        call_on(0, polyloom.compile(model, x), x)


def test_a_program_is_for_the_device_of_its_tensors_and_uploads_once(
    call_on, monkeypatch, tmp_path
):
    monkeypatch.setenv("POLYLOOM_EMULATOR_SECOND_ARCHITECTURE", "90")
    monkeypatch.setenv("POLYLOOM_EMULATOR_TRACE", str(tmp_path / "trace"))
    model, x = nn.Linear(64, 50, bias=False), torch.randn(1, 64)
    # Tracing needs real tensors.
    monkeypatch.setattr(_arrays, "first_gpu", lambda _: torch.device("cuda", 1))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    exported = torch.export.export(model, (x,))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    program = polyloom.compile(exported, target="cuda")
    assert "-arch=sm_90" in program.source
    for _ in range(3):
        assert_close(call_on(1, program, x), model(x))
    uploads = re.findall(
        r"uploaded bytes: (\d+)", (tmp_path / "trace").read_text()
    )
    assert sum(int(size) >= model.weight.nbytes for size in uploads) == 1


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
        inputs = [torch.empty(x, device="cuda") for x in shapes]
        module = make_fx(function)(*inputs)
        left = _draws.hoist(module, False)
        left |= _gpu.leave_to_torch(module)
    module.graph.eliminate_dead_code()
    assert set(_decompose.decompose(module, may_guard=True)) <= left
    assert _backend._meta_calls(module) <= left
    return module, {_fx.operator_name(node) for node in left}


def run_in_the_core(module, *inputs):
    placeholders = module.graph.find_nodes(op="placeholder")
    transcript = _fx.Transcript(placeholders, {}, _fx.calls_of(module))
    for output in module.graph.output_node().args[0]:
        transcript.add_output(output)
    sdfg, _ = transcript.graph.lower()
    library = Options("cuda").compile(sdfg)
    return Executable(library.load)(inputs, _arrays.torch_family())


def attention_step(kind, q, k, v, gradient):
    """The result, the log-sum-exp and the gradients, as autograd calls them."""
    name = f"_scaled_dot_product_{kind}_attention"
    forward, backward = getattr(aten, name), getattr(aten, f"{name}_backward")
    extra = () if kind == "flash" else (None, True)
    y, log_sum, *rest = forward(q, k, v, *extra, is_causal=True, scale=0.3)
    saved = {
        "flash": lambda: (y, log_sum, *rest[:4], 0.0, True, *rest[4:6]),
        "cudnn": lambda: (y, log_sum, *rest[4:6], None, *rest[:4], 0.0, True),
        "efficient": lambda: (
            (None, y, log_sum, *rest, 0.0, [True] * 3 + [False], True)
        ),
    }[kind]()
    return [y, log_sum, *backward(gradient, q, k, v, *saved, scale=0.3)[:3]]


@pytest.mark.parametrize("kind", ["flash", "efficient", "cudnn"])
def test_attention_forward_and_backward(kind):
    torch.manual_seed(0)
    *operands, gradient = inputs = torch.randn(4, 1, 2, 9, 16).unbind()
    step = functools.partial(attention_step, kind)
    module, left = traced_on_a_gpu(step, *(x.shape for x in inputs))
    assert not left
    y, log_sum, *gradients = run_in_the_core(module, *inputs)
    q, k, v = (x.requires_grad_() for x in map(torch.clone, operands))
    scores = 0.3 * q @ k.mT + torch.full((9, 9), -math.inf).triu(1)
    expected = scores.softmax(-1) @ v
    assert_close(y, expected)
    assert_close(gradients, torch.autograd.grad(expected, (q, k, v), gradient))
    assert (
        log_sum.shape == _fx.traced(module.graph.output_node().args[0][1]).shape
    )
    assert_close(log_sum.flatten(2)[..., :9], scores.logsumexp(-1))


@pytest.mark.parametrize("kind", ["flash", "efficient", "cudnn"])
def test_which_attention_stays_with_pytorch(kind):
    step = functools.partial(attention_step, kind)
    name = f"_scaled_dot_product_{kind}_attention"
    both = {name, f"{name}_backward"}
    large, small, longer = (1, 2, 2048, 16), (1, 2, 48, 16), (1, 2, 49, 16)
    assert traced_on_a_gpu(step, *[large] * 4)[1] == both
    assert not traced_on_a_gpu(step, *[small] * 4)[1]
    uneven = small, longer, longer, small
    assert traced_on_a_gpu(step, *uneven)[1] == both


def test_cudnn_batch_norm_forward_and_backward():
    def step(x, weight, bias, gradient):
        y, mean, rstd, reserve = aten.cudnn_batch_norm(
            x, weight, bias, None, None, True, 0.1, 1e-3
        )
        saved = None, None, mean, rstd, 1e-3, reserve
        return [y, *aten.cudnn_batch_norm_backward(x, gradient, weight, *saved)]

    torch.manual_seed(0)
    shapes = (4, 3, 5, 2), (3,), (3,), (4, 3, 5, 2)
    *operands, gradient = inputs = [torch.randn(shape) for shape in shapes]
    module, left = traced_on_a_gpu(step, *shapes)
    assert not left
    y, *gradients = run_in_the_core(module, *inputs)
    x, *affine = leaves = [x.requires_grad_() for x in operands]
    expected = F.batch_norm(x, None, None, *affine, training=True, eps=1e-3)
    assert_close(y, expected)
    assert_close(gradients, torch.autograd.grad(expected, leaves, gradient))


def test_the_gradient_of_dropout():
    def step(gradient, x):
        return [aten.native_dropout_backward(gradient, x > 0, 4 / 3)]

    inputs = torch.randn(2, 4, 8).unbind()
    module, left = traced_on_a_gpu(step, (4, 8), (4, 8))
    assert not left
    assert_close(run_in_the_core(module, *inputs), step(*inputs))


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
