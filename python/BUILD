# The `polyloom` package. docs/python.md is its manual.

load("@polyloom_environments//:prefixes.bzl", "BUILD_PREFIX")
load("//tools:python.bzl", "python_binary", "python_library", "python_test")
load(":defs.bzl", "extension", "headers", "objects")

CORE = [
    "//codegen/library:digest",
    "//compiler:compile",
    "//compiler:import",
    "//compiler:library_files",
    "//compiler:program",
    "//compiler:shelved_graph",
    "//compiler/cache",
    "//compiler/cuda",
    "//compiler/native:host_cpu",
    "//compiler/tune:recipes",
    "//frontends/onnx",
    "//frontends/torch",
    "//frontends/torch/aten",
    "//frontends/torch/aten:graph",
    "//frontends/torch/pt2",
    "//frontends/torch/pt2:symbols",
    "//frontends/torch/script",
    "//sdfg",
    "//sdfg/builder",
    "//sdfg/interpreter",
    "//sdfg/io:dot",
    "//sdfg/io:json",
    "//sdfg/io:text",
    "//sdfg/ops",
    "//sdfg/support:cancellation",
    "//sdfg/support:float_environment",
    "//sdfg/support:status",
    "//sdfg/validate",
]

headers(
    name = "core_headers",
    libraries = CORE,
)

objects(
    name = "core_objects",
    libraries = CORE,
)

cc_binary(
    name = "polyloom/libpolyloom.so",
    srcs = [":core_objects"],
    additional_linker_inputs = ["bindings/core.lds"],
    linkopts = [
        "-lgcc",  # As for //compiler.
        "-Wl,--no-undefined",
        "-Wl,--version-script=$(location bindings/core.lds)",
    ],
    linkshared = True,
    deps = CORE,
)

extension(
    name = "polyloom/_core.cpython-311-x86_64-linux-gnu.so",
    nanobind = "@nanobind//:cpython_3_11",
)

extension(
    name = "polyloom/_core.abi3.so",
    nanobind = "@nanobind//:stable_abi",
    tags = ["manual"],  # Or its sources would be linted twice.
)

filegroup(
    name = "sources",
    srcs = glob([
        "polyloom/*.py",
        "polyloom/*.pyi",
    ]) + ["polyloom/py.typed"],
)

# What lets PyTorch find the backend, as in an installed package.
genrule(
    name = "entry_points",
    srcs = ["entry_points.txt"],
    outs = [
        "polyloom.dist-info/METADATA",
        "polyloom.dist-info/entry_points.txt",
    ],
    cmd = "set -- $(OUTS); echo 'Name: polyloom' >$$1; cp $< $$2",
)

python_library(
    name = "python",
    data = [
        ":entry_points",
        ":polyloom/_core.cpython-311-x86_64-linux-gnu.so",
        ":sources",
    ],
    visibility = ["//:__subpackages__"],
)

genrule(
    name = "wheel",
    srcs = [
        "entry_points.txt",
        "polyloom_command.py",
        ":polyloom/_core.abi3.so",
        ":polyloom/_core.cpython-311-x86_64-linux-gnu.so",
        ":polyloom/libpolyloom.so",
        ":sources",
        "//:LICENSE",
        "//:README.md",
        "//:pyproject.toml",
        "//compiler",
        "//compiler/bundle:bundle.py",
        "//compiler/bundle:libpolyloom_clang.so",
        "//compiler/bundle:libpolyloom_llvm.so",
        "//compiler/bundle:licences.py",
        "//python/wheel:pack.py",
        "@python_3_11//:prefix.txt",
        "@polyloom_environments//:build_packages.txt",
        "@python_3_12//:prefix.txt",
    ],
    outs = ["polyloom-0.1.0-cp311-abi3-manylinux_2_34_x86_64.whl"],
    cmd = " ".join([
        '"$$(cat $(location @python_3_12//:prefix.txt))/bin/python" -BEs',
        "-m python.wheel.pack $@ '%s' $(SRCS)" % BUILD_PREFIX,
    ]),
    visibility = ["//python/wheel:__pkg__"],
)

# One target for several files, since each target imports PyTorch anew.
python_test(
    name = "program_test",
    size = "medium",
    srcs = [
        "host_test.py",
        "program_test.py",
        "sdfg_test.py",
    ],
    data = ["//compiler"],
    deps = [
        ":python",
        "//tools:runfiles",
    ],
)

python_test(
    name = "transformers_test",
    size = "large",
    srcs = ["transformers_test.py"],
    deps = [
        ":python",
        "//tests/cuda/emulator:testing",
    ],
)

python_test(
    name = "narrow_test",
    size = "medium",
    srcs = ["narrow_test.py"],
    deps = [":python"],
)

python_test(
    name = "backend_test",
    size = "large",
    srcs = [
        "backend_test.py",
        "freeze_test.py",
        "graph_cache_test.py",
    ],
    deps = [":python"],
)

# Those libraries that PyTorch's wheel links and its environment leaves out.
CUDA_LIBRARIES = [
    "libcublas.so.13",
    "libcublasLt.so.13",
    "libcudnn.so.9",
    "libcufft.so.12",
    "libcusparse.so.12",
    "libcusparseLt.so.0",
    "libnccl.so.2",
    "libnvrtc.so.13",
    "libnvshmem_host.so.3",
]

genrule(
    name = "cuda_stand_ins",
    testonly = True,
    srcs = ["@polyloom_newest_torch_environment//:prefix.txt"],
    outs = ["cuda_stand_ins/" + library for library in CUDA_LIBRARIES],
    cmd = "$(location make_cuda_stand_ins) '%s' \"$$(<$<)\" $(OUTS)" % BUILD_PREFIX,
    tools = ["make_cuda_stand_ins"],
)

python_test(
    name = "newest_torch_test",
    size = "large",
    srcs = [
        "backend_test.py",
        "freeze_test.py",
        "graph_cache_test.py",
        "other_inputs_test.py",
        "semantics_test.py",
        "training_test.py",
    ],
    data = [":cuda_stand_ins"],
    env = {"LD_LIBRARY_PATH": "python/cuda_stand_ins"},
    environment = "@polyloom_newest_torch_environment//:prefix.txt",
    deps = [":python"],
)

python_test(
    name = "cuda_test",
    size = "medium",
    srcs = ["cuda_test.py"],
    deps = [
        ":python",
        "//tests/cuda/emulator:testing",
    ],
)

python_test(
    name = "training_test",
    size = "large",
    srcs = ["training_test.py"],
    deps = [":python"],
)

python_test(
    name = "torchscript_test",
    size = "medium",
    srcs = ["torchscript_test.py"],
    deps = [":python"],
)

python_test(
    name = "semantics_test",
    size = "medium",
    srcs = [
        "other_inputs_test.py",
        "semantics_test.py",
    ],
    deps = [":python"],
)

python_binary(
    name = "benchmark",
    srcs = ["benchmark.py"],
    deps = [":python"],
)

python_test(
    name = "endurance_test",
    size = "medium",
    srcs = ["endurance_test.py"],
    deps = [":python"],
)
