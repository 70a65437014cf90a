# The parts that only //python:wheel has.

load("//tools:python.bzl", "python_test")

package(default_visibility = ["//python:__pkg__"])

exports_files(
    ["pack.py"],
    visibility = ["//python:__pkg__"],
)

python_test(
    name = "wheel_test",
    size = "medium",
    srcs = ["wheel_test.py"],
    data = [
        "//python:wheel",
        "@python_3_12//:prefix.txt",
    ],
    deps = ["//tools:runfiles"],
)
