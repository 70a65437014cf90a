load("//tools:python.bzl", "python_binary")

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
    visibility = [":__subpackages__"],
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
