load("//tools:python.bzl", "python_binary", "python_test")

python_binary(
    name = "resnet18",
    srcs = ["resnet18.py"],
    deps = ["//benchmarks:harness"],
)

python_test(
    name = "resnet18_test",
    size = "medium",
    srcs = ["resnet18_test.py"],
    network = True,
    deps = [":resnet18"],
)
