load(":python.bzl", "python_library", "python_test")

python_library(
    name = "runfiles",
    srcs = ["runfiles.py"],
    visibility = ["//:__subpackages__"],
)

python_test(
    name = "environment_test",
    size = "small",
    srcs = ["environment_test.py"],
    data = ["environment"],
    deps = [":runfiles"],
)
