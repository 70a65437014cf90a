load("//tools:python.bzl", "python_binary", "python_library", "python_test")

python_library(
    name = "suite",
    srcs = ["suite.py"],
    data = glob(["kernels/*.c"]) + [
        "harness.c",
        "harness.h",
        "//compiler",
    ],
    visibility = [
        "//benchmarks/gpu:__pkg__",
        "//tests/cuda:__pkg__",
    ],
    deps = ["//tools:runfiles"],
)

python_binary(
    name = "compare",
    srcs = ["compare.py"],
    visibility = ["//benchmarks:__pkg__"],
    deps = [
        ":suite",
        "//benchmarks:common",
        "//benchmarks/history",
    ],
)

python_test(
    name = "kernels_test",
    size = "medium",
    srcs = ["kernels_test.py"],
    deps = [":suite"],
)
