# The parts of //benchmarks:versus_peers.

load("//tools:python.bzl", "python_library", "python_test")

python_library(
    name = "peers",
    srcs = [
        "calls.py",
        "chart.py",
        "contest.py",
        "exports.py",
        "published.py",
        "pytorch.py",
        "runtimes.py",
        "tables.py",
        "venue.py",
    ],
    visibility = ["//benchmarks:__subpackages__"],
    deps = [
        ":comparison",
        ":worker",
        "//benchmarks:harness",
    ],
)

python_library(
    name = "comparison",
    srcs = ["comparison.py"],
    visibility = ["//benchmarks/site:__pkg__"],
    deps = [
        "//benchmarks:common",
        "//benchmarks/history",
    ],
)

python_library(
    name = "worker",
    srcs = ["worker.py"],
    deps = ["//tools:runfiles"],
)

python_test(
    name = "worker_test",
    size = "small",
    srcs = ["worker_test.py"],
    deps = [":worker"],
)
