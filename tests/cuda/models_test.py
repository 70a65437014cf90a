"""Whole networks on the emulator, and the mistakes that it would catch."""

import contextlib
import re
import shutil
import subprocess

import pytest
import torch
from torch import nn

from benchmarks.gpu import workloads
from benchmarks.gpu.device import Library
from benchmarks.gpu.toolkit import compile_kernels, halves
from frontends.torch import testing as frontend
from tests.cuda import testing, toolkit
from tests.cuda.emulator import testing as emulator


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def emit(folder, model, inputs, *flags):
    path = frontend.export(model, inputs, folder / "model.pt2")
    source = folder / "model.cu"
    flags = ("--target", "cuda", "--emit", "source", *flags)
    frontend.polyloom("compile", path, *flags, "-o", source)
    return source


def test_a_small_resnet(tmp_path):
    model = workloads.seeded(workloads.resnet([1, 1], bottleneck=True, width=8))
    inputs = [torch.randn(2, 3, 33, 31)]
    testing.assert_matches_interpreter(tmp_path, model, inputs)


def test_a_small_transformer(tmp_path):
    layer = nn.TransformerEncoderLayer(
        48, 3, 80, activation="gelu", batch_first=True
    )
    model = nn.Sequential(nn.Embedding(50, 48), layer, nn.Linear(48, 50)).eval()
    inputs = [torch.randint(50, (2, 37))]
    testing.assert_matches_interpreter(tmp_path, model, inputs)


@pytest.mark.parametrize("name", ["resnet18", "matmul"])
def test_full_sized_tiles_stay_in_registers(name, tmp_path):
    workload = workloads.workloads(small=False)[name]
    inputs = [torch.zeros(shape) for shape in workload.inputs]
    model = workload.model().eval()
    for gpu in toolkit.ARCHITECTURES:
        source = emit(tmp_path, model, inputs, "--gpu", gpu, *workload.flags)
        device, _ = halves(source)
        assert "__syncthreads" in device
        for kernel in toolkit.assemble(device, gpu):
            assert kernel.spilled_bytes == kernel.stack_bytes == 0, kernel


def test_a_kernel_that_starts_early_reads_nothing_before_its_wait(tmp_path):
    """ptxas would move a load from the read-only cache above it."""

    def layers(x, w):
        return torch.softmax(x @ w, -1).t().cumsum(0) + x.sum()

    inputs = [torch.ones(70, 70), torch.ones(70, 70)]
    device, _ = halves(emit(tmp_path, layers, inputs, "-O0"))
    ptx = compile_kernels(toolkit.NVRTC, device, "sm_90")["PTX"].decode()
    assert "griddepcontrol" not in ptx
    device, _ = halves(emit(tmp_path, layers, inputs))
    ptx = compile_kernels(toolkit.NVRTC, device, "sm_90")["PTX"].decode()
    assert ".nc" not in ptx
    for kernel in ptx.split(".entry")[1:]:
        before, _ = kernel.split("griddepcontrol.wait")
        assert not re.search(r"(ld|st)\.global", before)
    assert b".nc" in compile_kernels(toolkit.NVRTC, device, "sm_80")["PTX"]


def build(folder):
    flags = ["-Xcompiler", "-fPIC", "-Werror", "all-warnings"]
    env = toolkit.nvcc_environment()
    for command in (
        ["nvcc", *flags, "-c", "model.cu"],
        ["nvcc", "-shared", "model.o", "-o", "model.so"],
    ):
        subprocess.run(command, cwd=folder, env=env, check=True)


def test_a_product_that_is_typically_short_is_exact_when_long(tmp_path):
    def products(a, b):
        return (a @ b).relu(), a[0] @ b

    k = torch.export.Dim("k")
    path = frontend.export(
        products,
        [torch.ones(16, 8), torch.ones(8, 16)],
        tmp_path / "model.pt2",
        dynamic_shapes=({1: k}, {0: k}),
    )
    flags = ("--target", "cuda", "--emit", "source")
    frontend.polyloom("compile", path, *flags, "-o", tmp_path / "model.cu")
    emulator.load()
    build(tmp_path)
    with contextlib.closing(Library(tmp_path / "model.so")) as library:
        for terms in (9, 40_000):
            a = torch.full((16, terms), 0.316)
            exact = products(a.double(), a.T.double())
            actual = [y.double() for y in library.run([a, a.T])]
            torch.testing.assert_close(actual, exact, rtol=5e-5, atol=0)


class Product:
    """A matrix product, built by nvcc from a source that a test may spoil."""

    def __init__(self, folder):
        self.folder = folder
        self.inputs = [torch.randn(70, 90), torch.randn(90, 80)]
        self.text = emit(folder, torch.mm, self.inputs).read_text()
        build(folder)

    def copy(self, folder, text):
        shutil.copytree(self.folder, folder)
        (folder / "model.cu").write_text(text)
        return folder

    def is_right(self, folder):
        with contextlib.closing(Library(folder / "model.so")) as library:
            [actual] = library.run(self.inputs)
        return torch.allclose(actual, torch.mm(*self.inputs), atol=1e-4)


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    emulator.load()
    product = Product(tmp_path_factory.mktemp("product"))
    assert product.is_right(product.folder)
    return product


def test_catches_each_removed_barrier(product, tmp_path, capfd):
    barrier = "__syncthreads();"
    pieces = product.text.split(barrier)
    assert len(pieces) > 1
    # The emulator reads the kernels from the source, so nvcc need not run.
    for index in range(1, len(pieces)):
        text = barrier.join(pieces[:index]) + barrier.join(pieces[index:])
        with pytest.raises(RuntimeError, match="LAUNCH_FAILED"):
            product.is_right(product.copy(tmp_path / str(index), text))
        assert "race" in capfd.readouterr().err


@pytest.mark.parametrize("direction", ["HtoD", "DtoH"])
def test_catches_a_missing_copy(product, tmp_path, direction):
    copy = f"PL_CUDA(call, cuMemcpy{direction}Async_v2"
    assert copy in product.text
    text = product.text.replace(copy, f"if (bytes < 0) {copy}")
    folder = product.copy(tmp_path / "spoiled", text)
    build(folder)
    assert not product.is_right(folder)
