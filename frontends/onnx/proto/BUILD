cc_library(
    name = "proto",
    srcs = [
        "files.cc",
        "files.h",
        "order_nodes.cc",
        "order_nodes.h",
        "read_model.cc",
    ],
    hdrs = ["read_model.h"],
    implementation_deps = [
        "//sdfg",
        "//sdfg/support:status",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@onnx//:onnx_upb_proto",
    ],
    visibility = ["//frontends/onnx:__pkg__"],
    deps = [
        "//frontends/onnx:model",
        "@abseil-cpp//absl/status:statusor",
    ],
)
