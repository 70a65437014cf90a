load("//tools:python.bzl", "python_binary", "python_library", "python_test")

python_library(
    name = "models",
    srcs = [
        "cases.py",
        "pretrained.py",
        "routes.py",
        "seeded.py",
    ],
    deps = ["//python"],
)

python_binary(
    name = "check",
    srcs = ["check.py"],
    deps = [":models"],
)

python_test(
    name = "models_test",
    size = "large",
    srcs = ["models_test.py"],
    deps = [":models"],
)
