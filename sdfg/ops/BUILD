package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "ops",
    srcs = [
        "call.cc",
        "contraction.cc",
        "definitions.h",
        "elementwise.cc",
        "expand.cc",
        "infer.cc",
        "normalization.cc",
        "operands.cc",
        "operands.h",
        "operator.cc",
        "pooling.cc",
        "reduction.cc",
        "registry.cc",
        "window.cc",
        "window.h",
    ],
    hdrs = [
        "call.h",
        "expand.h",
        "infer.h",
        "operator.h",
        "registry.h",
    ],
    deps = [
        "//sdfg",
        "//sdfg/builder",
        "//sdfg/support:status",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_test(
    name = "ops_test",
    size = "small",
    srcs = ["ops_test.cc"],
    deps = [
        ":ops",
        "//sdfg",
        "//sdfg/builder",
        "//sdfg/interpreter",
        "//sdfg/interpreter:testing",
        "//sdfg/support:testing",
        "@googletest//:gtest_main",
    ],
)
