# A sample of each format that users store. docs/compatibility.md lists them.

load("//tools:python.bzl", "python_test")

exports_files(
    [
        "recipes.json",
        "sample.sdfg.json",
        "sample.weights.safetensors",
    ],
    visibility = [
        "//compiler/cli:__pkg__",
        "//tests/fuzz/readers:__pkg__",
    ],
)

python_test(
    name = "formats_test",
    size = "small",
    srcs = ["formats_test.py"],
    data = [
        "history.json",
        "recipes.json",
        "sample.sdfg.json",
        "sample.so",
        "sample.weights.safetensors",
        "saved.so",
        "saved.weights.safetensors",
        "//benchmarks:dashboard",
        "//compiler",
    ],
    deps = [
        "//python",
        "//tools:runfiles",
    ],
)
