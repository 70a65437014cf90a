# The parts of //benchmarks:sweep.

load("//tools:python.bzl", "python_library")

python_library(
    name = "sweeping",
    srcs = glob(["**/*.py"]),
    visibility = ["//benchmarks:__pkg__"],
    deps = [
        "//benchmarks:harness",
        "//benchmarks/history",
        "//benchmarks/peers",
    ],
)
