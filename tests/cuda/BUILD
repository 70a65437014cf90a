# The CUDA target from end to end: on the emulator, and through NVIDIA's
# compilers.

load("//tools:python.bzl", "python_library", "python_test")

package(default_testonly = True)

cc_binary(
    name = "against_interpreter",
    srcs = ["against_interpreter.cc"],
    deps = [
        "//compiler:compile",
        "//compiler:files",
        "//compiler:import",
        "//compiler:program",
        "//sdfg/interpreter",
        "//sdfg/interpreter:testing",
        "//sdfg/support:status",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_binary(
    name = "print_instructions",
    srcs = ["print_instructions.cc"],
    deps = ["//targets:gpu_instructions"],
)

python_library(
    name = "cases",
    srcs = ["cases.py"],
    visibility = ["//benchmarks/gpu:__pkg__"],
    deps = [
        "//frontends/torch:test_sources",
        "//frontends/torch:testing",
        "//tools:runfiles",
    ],
)

python_library(
    name = "toolkit",
    srcs = ["toolkit.py"],
    data = ["@polyloom_cuda_environment//:prefix.txt"],
    visibility = ["//benchmarks/gpu:__pkg__"],
    deps = [
        "//benchmarks/gpu:runner",
        "//tests/cuda/emulator:testing",
        "//tools:runfiles",
    ],
)

python_library(
    name = "testing",
    srcs = ["testing.py"],
    data = [":against_interpreter"],
    deps = [
        ":toolkit",
        "//frontends/torch:testing",
    ],
)

python_test(
    name = "operators_test",
    size = "large",
    srcs = ["operators_test.py"],
    deps = [
        ":cases",
        ":testing",
    ],
)

python_test(
    name = "models_test",
    size = "medium",
    srcs = ["models_test.py"],
    deps = [":testing"],
)

python_test(
    name = "matrix_test",
    size = "medium",
    srcs = ["matrix_test.py"],
    deps = [":testing"],
)

python_test(
    name = "launches_test",
    size = "medium",
    srcs = ["launches_test.py"],
    deps = [":testing"],
)

python_test(
    name = "decoding_test",
    size = "large",
    srcs = ["decoding_test.py"],
    deps = [":testing"],
)

python_test(
    name = "nests_test",
    size = "medium",
    srcs = ["nests_test.py"],
    data = ["//frontends/c:programs"],
    deps = [
        ":toolkit",
        "//benchmarks/nests:suite",
    ],
)

python_test(
    name = "vendor_test",
    size = "medium",
    srcs = ["vendor_test.py"],
    deps = [
        ":toolkit",
        "//frontends/torch:testing",
    ],
)

python_test(
    name = "headers_test",
    size = "medium",
    srcs = ["headers_test.py"],
    data = [
        "print_cute_layouts.inc",
        "same_call.inc",
        ":print_instructions",
        "//codegen/cuda:runtime/cublaslt.c",
        "//codegen/cuda:runtime/cudnn.c",
        "//codegen/cuda:runtime/device.cuh",
        "//codegen/cuda:runtime/driver.c",
    ],
    deps = [":toolkit"],
)

cc_test(
    name = "blocks_test",
    size = "medium",
    srcs = ["blocks_test.cc"],
    data = ["//tests/cuda/emulator"],
    env = {
        "LD_LIBRARY_PATH": "tests/cuda/emulator",
        "POLYLOOM_EMULATOR_ARCHITECTURE": "90",
        # So few that a persistent block takes several tiles.
        "POLYLOOM_EMULATOR_MULTIPROCESSORS": "2",
    },
    deps = [
        "//compiler:compile",
        "//compiler:pipeline",
        "//compiler:program",
        "//passes:testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

python_test(
    name = "device_test",
    size = "large",
    srcs = ["device_test.py"],
    deps = [
        "//frontends/torch:testing",
        "//tests/cuda/emulator:testing",
    ],
)
