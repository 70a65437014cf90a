"""What Polyloom believes of NVIDIA's interfaces, against NVIDIA's headers."""

import ctypes as c
import re
import subprocess

import numpy as np
import pytest

from tests.cuda import toolkit
from tests.cuda.emulator import testing as emulator
from tools import runfiles

RUNTIME = runfiles.path("codegen/cuda/runtime/driver.c").parent
# Where the runtime's name for a constant lacks more than CU_.
DRIVER_PREFIXES = {
    "ERROR": "CUDA_",
    "CAPTURE": "CU_STREAM_",
    "COMPUTE": "CU_DEVICE_ATTRIBUTE_",
    "MAX": "CU_FUNC_ATTRIBUTE_",
    "MULTIPROCESSOR": "CU_DEVICE_ATTRIBUTE_",
    "PROGRAMMATIC": "CU_LAUNCH_ATTRIBUTE_",
    "PTX": "CU_FUNC_ATTRIBUTE_",
    "RTLD": "",
}


def compile_for_host(source, *flags):
    compiler = toolkit.PREFIX / "bin/x86_64-conda-linux-gnu-g++"
    folders = "include", "targets/x86_64-linux/include"
    folders += (f"{folders[1]}/cccl",)
    includes = [f"-I{toolkit.PREFIX / folder}" for folder in folders]
    command = [compiler, "-w", "-std=c++17", *includes, *flags, "-xc++", "-"]
    subprocess.run(command, input=source, text=True, check=True)


def assert_agree(headers, declarations, constants, checks):
    assert len(constants) >= 8
    compile_for_host(
        "\n".join(
            [
                *(f"#include <{header}>" for header in headers),
                runfiles.path("tests/cuda/same_call.inc").read_text(),
                declarations,
                *(f"static_assert({name} == {x});" for name, x in constants),
                checks,
            ]
        ),
        "-fsyntax-only",
    )


@pytest.mark.parametrize(
    ("name", "header", "checks"),
    [
        ("cublaslt", "cublasLt.h", "PL_CUBLASLT(SAME_CALL) SAME_HEURISTIC"),
        ("cudnn", "cudnn.h", "PL_CUDNN(SAME_CALL)"),
    ],
)
def test_declarations_of_the_libraries(name, header, checks):
    text = (RUNTIME / f"{name}.c").read_text()
    declarations = text.partition(f"typedef struct pl_{name}")[0]
    constants = re.findall(r"PL_(CU\w+) = (\d+)", text)
    assert_agree([header], declarations, constants, checks)


def test_declarations_of_the_driver():
    text = (RUNTIME / "driver.c").read_text().partition("struct pl_kernel ")[0]
    constants = [
        (DRIVER_PREFIXES.get(first, "CU_") + first + rest, value)
        for first, rest, value in re.findall(r"PL_([A-Z]+)(\w+) = (\d+)", text)
    ]
    declarations = text.removesuffix("typedef ")
    checks = """PL_DRIVER(SAME_DRIVER_CALL) PL_NEWER_DRIVER(SAME_DRIVER_CALL)
      SAME_LAUNCH SAME_NODE"""
    assert_agree(["cuda.h", "dlfcn.h"], declarations, constants, checks)


@pytest.fixture(scope="module")
def layouts(tmp_path_factory):
    """For each of CuTe's layouts, the index of each value of each lane."""
    program = tmp_path_factory.mktemp("cute") / "layouts"
    source = runfiles.path("tests/cuda/print_cute_layouts.inc").read_text()
    compile_for_host(source, "-static-libstdc++", "-o", program)
    lines = subprocess.check_output([program], text=True).splitlines()
    return {
        name: np.array(numbers, int).reshape(32, -1)
        for name, *numbers in map(str.split, lines)
    }


def in_a_warp(body, given, results):
    """Runs `body` on the emulator, with its lane's row of each array."""
    libraries = emulator.load()
    cuda, nvrtc = libraries["libcuda"], libraries["libnvrtc"]

    def new(function, *arguments):
        handle = c.c_void_p()
        assert function(c.byref(handle), *arguments) == 0
        return handle

    source = (RUNTIME / "device.cuh").read_text()
    source += f"""extern "C" __global__ void __launch_bounds__(32)
        run(const unsigned* x, unsigned* y) {{
      x += threadIdx.x * {given[0].nbytes // 4};
      y += threadIdx.x * {results[0].nbytes // 4};
      {body}
    }}"""
    program = new(nvrtc.nvrtcCreateProgram, source.encode(), None, 0, 0, 0)
    options = (c.c_char_p * 1)(b"--gpu-architecture=sm_80")
    assert nvrtc.nvrtcCompileProgram(program, 1, options) == 0
    image = c.create_string_buffer(1 << 22)
    nvrtc.nvrtcGetCUBIN(program, image)
    cuda.cuInit(0)
    cuda.cuCtxPushCurrent_v2(new(cuda.cuDevicePrimaryCtxRetain, 0))
    module = new(cuda.cuModuleLoadData, image)
    function = new(cuda.cuModuleGetFunction, module, b"run")
    sizes = [c.c_size_t(x.nbytes) for x in (given, results)]
    x, y = (new(cuda.cuMemAlloc_v2, size) for size in sizes)
    values = (c.c_void_p * 2)(c.addressof(x), c.addressof(y))
    cuda.cuMemcpyHtoDAsync_v2(x, given.ctypes, sizes[0], None)
    cuda.cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, None, values, None)
    cuda.cuMemcpyDtoHAsync_v2(results.ctypes, y, sizes[1], None)
    assert cuda.cuStreamSynchronize(None) == 0
    return results


def test_the_table_deals_results_as_cute_does(layouts):
    printed = subprocess.check_output(
        [runfiles.path("tests/cuda/print_instructions")], text=True
    ).splitlines()
    assert len(printed) == 6
    for name, spelling, terms, *numbers in map(str.split, printed):
        ours = np.array(numbers, int)
        if name == "wgmma":
            np.testing.assert_array_equal(ours, layouts["c_wgmma"].ravel())
            # So results can be the rows of the next product where they lie.
            rows = layouts["a_wgmma"].reshape(128, -1)
            np.testing.assert_array_equal(ours.reshape(128, -1)[:, :8], rows)
            continue
        like = spelling.removeprefix("b")
        np.testing.assert_array_equal(ours, layouts[f"c_{like}"].ravel())
        assert int(terms) * 16 == layouts[f"a_{like}"].size


@pytest.mark.parametrize("line", [32, 64, 128])
def test_shared_memory_is_swizzled_as_cute_says(line, layouts):
    expected = layouts[f"swizzle_{line}"].astype("u4")
    count = expected.shape[1]
    body = f"""const pl_swizzled<char, {line}> memory = {{(char*)x}};
      for (int i = 0; i < {count}; ++i)
        y[i] = &memory[threadIdx.x * {count} + i] - memory.data;"""
    places = in_a_warp(body, expected, np.zeros_like(expected))
    np.testing.assert_array_equal(places, expected)


@pytest.mark.parametrize(
    ("name", "part", "total", "dtype"),
    [
        ("f16", "f2", "float", "f4"),
        ("tf32", "f4", "float", "f4"),
        ("s8", "i1", "int", "i4"),
    ],
)
def test_the_model_of_mma_holds_its_fragments_as_cute_says(
    name, part, total, dtype, layouts
):
    random = np.random.default_rng(0)
    terms = 32 // np.dtype(part).itemsize
    a, b = (random.integers(-9, 10, (n, terms)).astype(part) for n in (16, 8))
    # CuTe counts the elements of a matrix column by column.
    fragments = np.hstack(
        [a.T.flat[layouts[f"a_{name}"]], b.T.flat[layouts[f"b_{name}"]]]
    )
    body = f"""{total} sums[4] = {{}};
      const pl_squares a = {{{{x[0], x[1], x[2], x[3]}}}};
      pl_mma_{name}(sums, sums + 2, a, x + 4);
      for (int i = 0; i < 4; ++i) (({total}*)y)[i] = sums[i];"""
    sums = in_a_warp(body, fragments, np.zeros((32, 4), dtype))
    product = a.astype(dtype) @ b.astype(dtype).T
    np.testing.assert_array_equal(sums, product.T.flat[layouts[f"c_{name}"]])


@pytest.mark.parametrize("transposed", ["false", "true"])
def test_the_model_of_ldmatrix_moves_what_cute_says(transposed, layouts):
    lines, expected = (
        (layouts[f"{side}_{transposed}"][:, ::16] // 16).astype("u2")
        for side in ("lines", "squares")
    )
    body = f"""const pl_squares squares =
          pl_load_squares<{transposed}>((const unsigned short*)x);
      for (int i = 0; i < 4; ++i) y[i] = squares.words[i];"""
    squares = in_a_warp(body, lines, np.zeros_like(expected))
    np.testing.assert_array_equal(squares, expected)
