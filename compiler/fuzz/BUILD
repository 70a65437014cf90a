# Random C nests, optimized against plain.

load("//tools:python.bzl", "python_binary", "python_library", "python_test")

package(default_testonly = True)

python_library(
    name = "fuzzer",
    srcs = [
        "families.py",
        "fuzz.py",
        "nest.py",
    ],
    data = ["//compiler"],
    deps = [
        "//codegen/cuda/emulator:testing",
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
