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

# It runs Bazel on the whole checkout, so it has no sandbox and is never cached.
# .ci/run asks for it by name.
python_test(
    name = "downstream_test",
    size = "large",
    srcs = ["downstream_test.py"],
    data = [
        "//:LICENSE",
        "//compiler/bundle:sdk",
        "@polyloom_downstream_environment//:prefix.txt",
        "@polyloom_nvrtc_environment//:prefix.txt",
    ],
    tags = [
        "exclusive",
        "external",
        "local",
        "manual",
    ],
    deps = ["//tools:runfiles"],
)
