load("//tools:python.bzl", "python_test")

python_test(
    name = "generate_test",
    size = "medium",
    srcs = ["generate_test.py"],
    data = ["generate.c"],
    deps = [
        "//python",
        "//tests/cuda/emulator:testing",
        "//tools:runfiles",
    ],
)
