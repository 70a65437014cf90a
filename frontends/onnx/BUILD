load("//tools:python.bzl", "python_binary", "python_library", "python_test")

cc_library(
    name = "onnx",
    srcs = ["import_onnx.cc"],
    hdrs = ["import_onnx.h"],
    implementation_deps = [
        "//frontends/onnx/lowering",
        "//frontends/onnx/proto",
        "//sdfg/support:status",
    ],
    visibility = ["//:__subpackages__"],
    deps = [
        ":options",
        "//sdfg",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "options",
    hdrs = ["options.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//sdfg",
        "//sdfg/symbolic",
    ],
)

cc_library(
    name = "model",
    srcs = ["model.cc"],
    hdrs = ["model.h"],
    visibility = [":__subpackages__"],
    deps = [
        "//sdfg",
        "//sdfg/support:status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

python_binary(
    name = "conformance",
    srcs = ["conformance.py"],
    deps = ["//python"],
)

python_library(
    name = "testing",
    testonly = True,
    srcs = [
        "conftest.py",
        "testing.py",
    ],
    data = ["//compiler"],
    deps = [
        "//python",
        "//tools:capped",
        "//tools:runfiles",
    ],
)

python_test(
    name = "import_test",
    size = "medium",
    srcs = [
        "arithmetic_test.py",
        "attention_test.py",
        "control_flow_test.py",
        "dimensions_test.py",
        "files_test.py",
        "limits_test.py",
        "narrow_types_test.py",
        "old_opsets_test.py",
        "opsets_test.py",
        "random_test.py",
    ],
    deps = [":testing"],
)

python_test(
    name = "onnx_runtime_operators_test",
    size = "medium",
    srcs = [
        "fused_attention_test.py",
        "fused_layers_test.py",
        "onnx_runtime_tools_test.py",
        "quantized_test.py",
    ],
    deps = [":testing"],
)

python_test(
    name = "backend_test",
    size = "medium",
    srcs = ["backend_test.py"],
    deps = [
        ":conformance",
        ":testing",
    ],
)

python_test(
    name = "models_test",
    size = "medium",
    srcs = ["models_test.py"],
    deps = [
        ":testing",
        "//tests/cuda/emulator:testing",
    ],
)

python_binary(
    name = "operator_table",
    testonly = True,
    srcs = ["operator_table.py"],
    data = ["//frontends/onnx/lowering:print_registry"],
    deps = ["//tools:runfiles"],
)

python_test(
    name = "registry_test",
    size = "small",
    srcs = ["registry_test.py"],
    data = ["//:docs/onnx.md"],
    deps = [":operator_table"],
)
