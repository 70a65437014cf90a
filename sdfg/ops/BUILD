package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "ops",
    srcs = [
        "call.cc",
        "checked_index.cc",
        "contraction.cc",
        "definitions.h",
        "elementwise.cc",
        "expand.cc",
        "indexing.cc",
        "indexing.h",
        "infer.cc",
        "logic.cc",
        "normalization.cc",
        "operands.cc",
        "operator.cc",
        "ordering.cc",
        "pooling.cc",
        "reduction.cc",
        "registry.cc",
        "rows.h",
        "scan.cc",
        "serial.cc",
        "serial.h",
        "window.cc",
        "window.h",
    ],
    hdrs = [
        "call.h",
        "checked_index.h",
        "expand.h",
        "infer.h",
        "logic.h",
        "operands.h",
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
        "@abseil-cpp//absl/types:span",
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

cc_test(
    name = "rows_test",
    size = "small",
    srcs = ["rows_test.cc"],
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

cc_library(
    name = "dense_forms",
    srcs = ["dense_forms.cc"],
    hdrs = ["dense_forms.h"],
    implementation_deps = ["@abseil-cpp//absl/types:span"],
    deps = ["//sdfg"],
)
