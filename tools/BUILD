load(":python.bzl", "python_binary", "python_library", "python_test")

python_library(
    name = "runfiles",
    srcs = ["runfiles.py"],
    visibility = ["//:__subpackages__"],
)

python_library(
    name = "capped",
    testonly = True,
    srcs = ["capped.py"],
    visibility = ["//:__subpackages__"],
)

python_test(
    name = "environment_test",
    size = "small",
    srcs = ["environment_test.py"],
    data = ["environment"],
    deps = [":runfiles"],
)

python_binary(
    name = "count_tests",
    srcs = ["count_tests.py"],
)

python_test(
    name = "count_tests_test",
    size = "small",
    srcs = ["count_tests_test.py"],
    deps = [":count_tests"],
)
