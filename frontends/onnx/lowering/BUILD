package(default_visibility = ["//frontends/onnx:__pkg__"])

cc_library(
    name = "lowering",
    srcs = glob(
        ["*.cc"],
        exclude = ["print_registry.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//frontends/onnx:model",
        "//frontends/onnx:options",
        "//sdfg",
        "//sdfg/builder",
        "//sdfg/interpreter",
        "//sdfg/ops",
        "//sdfg/ops:division",
        "//sdfg/support:limits",
        "//sdfg/support:status",
        "//sdfg/validate",
        "//sdfg/validate:measured_sizes",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_binary(
    name = "print_registry",
    testonly = True,
    srcs = ["print_registry.cc"],
    deps = [":lowering"],
)
