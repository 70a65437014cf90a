# C files from end to end, against the plain C compiler.

load("//tools:python.bzl", "python_test")

python_test(
    name = "c_source_test",
    size = "medium",
    srcs = ["c_source_test.py"],
    data = [
        "//compiler",
        "//frontends/c:programs",
    ],
    deps = ["//tools:runfiles"],
)
