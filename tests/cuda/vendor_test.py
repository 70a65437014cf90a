"""Calls of cuBLASLt and cuDNN, on the emulator's stand-ins for them."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from frontends.torch import testing as frontend
from tests.cuda import toolkit
from tests.cuda.emulator import testing as emulator
from tools import runfiles

POLYLOOM = runfiles.path("compiler/compiler")
AUTO = torch.export.Dim.AUTO


def layers(x, w, bias, image, filters):
    """Has just enough work for the libraries, at a batch of 8."""
    return (
        F.linear(x, w, bias).relu(),
        x.mT[:, 1:] @ x,
        F.conv2d(image, filters, bias[:128], padding=(1, 2), groups=2).relu(),
    )


def layer_inputs(batch):
    shapes = [(batch, 131, 520), (510, 520), (510,)]
    shapes += [(batch, 128, 22, 20), (128, 64, 3, 3)]
    return [torch.randn(shape) for shape in shapes]


class Model:
    def __init__(self, folder, function, inputs, dynamic_shapes=None):
        self.folder, self.function = folder, function
        self.path = folder / "model.pt2"
        frontend.export(function, inputs, self.path, False, dynamic_shapes)

    def polyloom(self, *arguments, **settings):
        """Returns the process, and the calls that it made."""
        trace = self.folder / "trace"
        trace.write_text("")
        result = subprocess.run(
            [POLYLOOM, *arguments],
            cwd=self.folder,
            env=emulator.environment(trace=trace, **settings),
            capture_output=True,
            text=True,
        )
        return result, trace.read_text().splitlines()

    def compile(self, output, *flags):
        result, _ = self.polyloom(
            "compile", self.path, "--target", "cuda", "-o", output, *flags
        )
        assert result.returncode == 0, result.stderr
        return self.folder / output

    def errors(self, library, inputs):
        """Returns each output's relative error, and the calls."""
        arguments = ["--output", "output.npz"]
        for index, tensor in enumerate(inputs):
            np.save(self.folder / f"{index}.npy", tensor)
            arguments += ["--input", f"{index}.npy"]
        result, calls = self.polyloom("run", library, *arguments)
        assert result.returncode == 0, result.stderr
        actual = np.load(self.folder / "output.npz").values()
        exact = self.function(*(x.double() for x in inputs))
        return [
            float((torch.from_numpy(a) - b).norm() / b.norm())
            for a, b in zip(actual, exact, strict=True)
        ], calls


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    torch.manual_seed(0)
    batched = {0: AUTO}
    return Model(
        tmp_path_factory.mktemp("vendor"),
        layers,
        layer_inputs(8),
        (batched, None, None, batched, None),
    )


@pytest.fixture(scope="module")
def library(model):
    return model.compile("default.so")


def test_large_products_go_to_the_libraries_in_float32(model, library):
    errors, calls = model.errors(library, layer_inputs(2))
    assert max(errors) < 1e-6
    assert calls.count("cublasLtMatmul") == 2
    assert calls.count("cudnnConvolutionForward") == 1
    assert calls[-1] == "allocations left: 0"


def test_the_libraries_are_found_in_the_folders_of_a_variable(
    model, tmp_path, monkeypatch
):
    # Empty files hide whatever the system has.
    for name in ("nvrtc", "cublasLt"):
        for version in (12, 13):
            (tmp_path / f"lib{name}.so.{version}").touch()

    def run(*arguments, folders, **settings):
        variables = emulator.environment(trace=tmp_path / "trace", **settings)
        variables["LD_LIBRARY_PATH"] = f"{tmp_path}:{emulator.FOLDER}"
        variables["POLYLOOM_NVIDIA_PATH"] = folders
        return subprocess.run(
            [POLYLOOM, *arguments],
            env=variables,
            capture_output=True,
            text=True,
        )

    library, known = tmp_path / "found.so", f"/nowhere::{emulator.FOLDER}"
    build = "compile", model.path, "--target", "cuda", "-o", library
    # NVRTC 13 makes code that a driver for CUDA 12 refuses.
    old = run(*build, folders=known, driver=12080).stderr
    if not Path("/usr/local/cuda/lib64/libnvrtc.so.12").exists():
        assert "cannot load libnvrtc.so.12 from" in old
        assert f"/nowhere, {emulator.FOLDER}" in old
    assert run(*build, folders=known).returncode == 0
    call = "run", library, "--output", tmp_path / "output.npz"
    for index, tensor in enumerate(layer_inputs(2)):
        np.save(tmp_path / f"{index}.npy", tensor)
        call += "--input", tmp_path / f"{index}.npy"
    if not list(Path("/usr/local/cuda").glob("lib*/libcublasLt.so.*")):
        assert "$POLYLOOM_NVIDIA_PATH" in run(*call, folders="/nowhere").stderr
    assert run(*call, folders=known).returncode == 0
    assert "cublasLtMatmul" in (tmp_path / "trace").read_text()
    # The compiler finds them in a toolkit, so the library has to.
    (tmp_path / "lib64").symlink_to(emulator.FOLDER)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    assert run(*call, folders="").returncode == 0


def test_tf32_is_used_on_request(model):
    library = model.compile("tf32.so", "--tf32")
    errors, _ = model.errors(library, layer_inputs(2))
    assert all(1e-5 < error < 2e-3 for error in errors)


@pytest.mark.parametrize(
    "flags", [["--vendor-libraries", "off"], ["--fp", "strict"], ["-O0"]]
)
def test_flags_that_turn_the_libraries_off(model, flags):
    text = model.compile("off.cu", "--emit", "source", *flags).read_text()
    assert "cublas" not in text
    assert "cudnn" not in text


def test_nvcc_refuses_fast_math(model):
    source = model.compile("calls.cu", "--emit", "source")
    refused = subprocess.run(
        ["nvcc", "--use_fast_math", "-cubin", source],
        cwd=model.folder,
        env=toolkit.nvcc_environment(),
        capture_output=True,
    )
    assert b"cannot_be_compiled_with_use_fast_math" in refused.stderr


def test_nvcc_compiles_the_calls(model):
    source = model.compile("calls.cu", "--emit", "source")
    assert "pl_act(pl_this, pl_convolve" in source.read_text()
    command = ["nvcc", "-Werror", "all-warnings", "-c", source]
    subprocess.run(
        command, cwd=model.folder, env=toolkit.nvcc_environment(), check=True
    )


@pytest.mark.parametrize(
    "function",
    [
        "cublasLtCreate",
        "cublasLtMatrixLayoutCreate",
        "cublasLtMatmulAlgoGetHeuristic",
        "cublasLtMatmul",
        "cudnnCreate",
        "cudnnSetTensorNdDescriptor",
        "cudnnConvolutionForward",
    ],
)
def test_a_failing_call_is_reported(model, library, function):
    result, calls = model.polyloom(
        "run", library, *random_files(model), fail=function
    )
    assert result.returncode == 1
    assert re.search(rf"{function}: CU\w+_INTERNAL_ERROR", result.stderr)
    assert calls[-1] == "allocations left: 0"


def random_files(model):
    for index, tensor in enumerate(layer_inputs(2)):
        np.save(model.folder / f"{index}.npy", tensor)
        yield from ("--input", f"{index}.npy")


def test_float64_and_other_windows(tmp_path):
    def f(a, signal, taps, volume, cube):
        return (
            a @ a.t(),
            F.conv1d(signal, taps, stride=2, padding=3, dilation=2),
            F.conv3d(volume, cube, stride=(1, 2, 1), padding=(0, 1, 1)),
        )

    shapes = [(650, 640), (2, 64, 9000), (96, 64, 5)]
    shapes += [(1, 32, 12, 40, 30), (80, 32, 2, 3, 3)]
    inputs = [torch.randn(shape, dtype=torch.float64) for shape in shapes]
    model = Model(tmp_path, f, inputs)
    errors, calls = model.errors(model.compile("model.so"), inputs)
    assert max(errors) < 1e-14
    assert calls.count("cublasLtMatmul") == 1
    assert calls.count("cudnnConvolutionForward") == 2


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_halves_stay_halves(dtype, tmp_path):
    def f(*inputs):
        x, w, bias, image, first, second = (t.to(dtype) for t in inputs)
        y = F.linear(x, w, bias).clamp(-2, 2).flatten(0, 1)
        z = F.conv2d(image, first, bias[:64], padding=1).clamp(-2, 2)
        results = (
            torch.addmm(x.flatten(0, 1), y, w),
            F.conv2d(z, second, padding=1) + z,
        )
        return [result.double() for result in results]

    def inputs(batch):
        shapes = [(batch, 128, 256), (512, 256), (512,), (batch, 64, 16, 15)]
        shapes += [(64, 64, 3, 3)] * 2
        return [torch.randint(-1, 2, shape).float() for shape in shapes]

    batched = {0: AUTO}
    dynamic = (batched, None, None, batched, None, None)
    model = Model(tmp_path, f, inputs(128), dynamic)
    errors, calls = model.errors(model.compile("model.so"), inputs(2))
    assert max(errors) == 0
    assert calls.count("cublasLtMatmul") == 2
    assert calls.count("cudnnConvolutionForward") == 2
    source = model.compile("model.cu", "--emit", "source").read_text()
    name = str(dtype).replace("torch.", "PL_").upper()
    assert source.count(f"= {{{name}, {name}, ") == 4


def whole_numbers(*shapes):
    torch.manual_seed(0)
    return [torch.randint(-1, 2, shape).float() for shape in shapes]


def kernels_and_calls(model, *flags):
    source = model.compile("model.cu", "--emit", "source", *flags).read_text()
    epilogues = re.findall(r"{(\w+), (\w+), PL_ACTIVATION_(\w+)}", source)
    return source.count("__launch_bounds__"), [
        (bias != "0", residual != "0", name)
        for bias, residual, name in epilogues
    ]


@pytest.mark.parametrize(
    ("dtype", "gelu", "activation"),
    [
        (torch.bfloat16, "tanh", "GELU_TANH"),
        (torch.bfloat16, "none", "NONE"),
        (torch.float32, "tanh", "NONE"),
    ],
)
def test_a_block_of_two_layers(dtype, gelu, activation, tmp_path):
    def block(x, up, bias, down):
        hidden = F.gelu(F.linear(x, up, bias), approximate=gelu)
        return [x + F.linear(hidden, down)]

    def rounded(*inputs):
        return [block(*(x.to(dtype) for x in inputs))[0].double()]

    inputs = whole_numbers((4, 256, 512), (512, 512), (512,), (512, 512))
    inputs[1] /= 16
    # Polyloom's own tensor cores would keep halves of this size.
    gpu = "--gpu", "sm_75"
    model = Model(tmp_path, block, [x.to(dtype) for x in inputs])
    assert kernels_and_calls(model, *gpu) == (
        int(activation == "NONE"),
        [(True, False, activation), (False, True, "NONE")],
    )
    model = Model(tmp_path, rounded, inputs)
    [error], _ = model.errors(model.compile("model.so", *gpu), inputs)
    assert error < max(torch.finfo(dtype).eps, 1e-6)


def test_a_relu_keeps_its_nan_unless_the_libraries_may_apply_it(tmp_path):
    def f(x, w, bias, image, filters):
        y = F.conv2d(image, filters, bias[:128], padding=1).relu()
        z = F.conv2d(y, filters, bias[128:256], padding=1) + y
        return F.linear(x, w, bias).relu(), z.relu()

    shapes = (256, 512), (512, 512), (512,), (2, 128, 16, 15), (128, 128, 3, 3)
    inputs = whole_numbers(*shapes)
    model = Model(tmp_path, f, inputs)
    flags = "--tf32", "--vendor-relu"
    assert sorted(kernels_and_calls(model, *flags)[1]) == [
        (True, False, "RELU"),
        (True, False, "RELU"),
        (True, True, "RELU"),
    ]
    errors, calls = model.errors(model.compile("fused.so", *flags), inputs)
    assert errors == [0, 0]
    assert calls.count("cudnnConvolutionBiasActivationForward") == 2
    assert calls[-1] == "allocations left: 0"

    inputs[2][129] = torch.nan
    model.errors(model.compile("apart.so", "--tf32"), inputs)
    actual = np.load(tmp_path / "output.npz").values()
    for ours, theirs in zip(actual, f(*inputs), strict=True):
        np.testing.assert_array_equal(ours, theirs)
