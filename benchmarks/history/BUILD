# Results files: how they are written, read and judged.

load("//tools:python.bzl", "python_library", "python_test")

package(default_visibility = ["//benchmarks:__subpackages__"])

python_library(
    name = "history",
    srcs = [
        "changes.py",
        "commits.py",
        "reading.py",
        "renaming.py",
        "results.py",
        "run.py",
        "units.py",
    ],
)

python_test(
    name = "changes_test",
    size = "small",
    srcs = ["changes_test.py"],
    deps = [":history"],
)
