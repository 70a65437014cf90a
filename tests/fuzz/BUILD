# Random programs, against PyTorch and the plain C compiler.

load("//tools:python.bzl", "python_binary", "python_library", "python_test")

package(
    default_testonly = True,
    default_visibility = [":__subpackages__"],
)

python_library(
    name = "cpus",
    srcs = ["cpus.py"],
)

python_library(
    name = "shrink",
    srcs = ["shrink.py"],
)

python_library(
    name = "fuzzer",
    srcs = [
        "blocks.py",
        "everyday.py",
        "families.py",
        "fuzz.py",
        "indirect.py",
        "interpreted.py",
        "nest.py",
        "objects.py",
    ],
    data = ["//compiler"],
    deps = [
        ":cpus",
        ":shrink",
        "//python",
        "//tests/cuda/emulator:testing",
        "//tools:runfiles",
    ],
)

python_binary(
    name = "fuzz",
    srcs = ["fuzz.py"],
    deps = [":fuzzer"],
)

python_test(
    name = "fuzz_test",
    size = "large",
    srcs = ["fuzz_test.py"],
    deps = [":fuzzer"],
)

python_library(
    name = "tensor_fuzzer",
    srcs = [
        "layers.py",
        "tensor_draft.py",
        "tensor_program.py",
        "tensor_steps.py",
        "tensors.py",
    ],
    deps = [
        ":cpus",
        ":shrink",
        "//python",
        "//tests/cuda/emulator:testing",
    ],
)

python_binary(
    name = "tensors",
    srcs = ["tensors.py"],
    deps = [":tensor_fuzzer"],
)

python_test(
    name = "tensors_test",
    size = "large",
    srcs = ["tensors_test.py"],
    deps = [":tensor_fuzzer"],
)
