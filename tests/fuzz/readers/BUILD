# A libFuzzer target for the readers of files. ../README.md has the commands.

load("//tools:python.bzl", "python_binary")

package(default_testonly = True)

cc_binary(
    name = "readers",
    srcs = ["readers.cc"],
    linkopts = [
        "-fsanitize=fuzzer",
        "-lgcc",
        "-rdynamic",
    ],
    deps = [
        "//codegen/library:abi",
        "//compiler:mapped_file",
        "//compiler/cli:npy",
        "//compiler/tune:recipe_file",
        "//frontends/onnx",
        "//frontends/torch",
        "//frontends/torch/pt2:symbols",
        "//sdfg/io:json",
        "//sdfg/validate",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@libzip",
    ],
)

python_binary(
    name = "seeds",
    srcs = ["seeds.py"],
    data = [
        "//compiler",
        "//tests/formats:recipes.json",
        "//tests/formats:sample.sdfg.json",
    ],
    deps = [
        "//tests/fuzz:tensor_fuzzer",
        "//tools:runfiles",
    ],
)
