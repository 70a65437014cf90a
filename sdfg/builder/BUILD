package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "builder",
    srcs = [
        "algebra.cc",
        "builder.cc",
        "indexing.cc",
        "map_over.cc",
        "tensor.cc",
        "views.cc",
    ],
    hdrs = [
        "algebra.h",
        "builder.h",
        "indexing.h",
        "map_over.h",
        "tensor.h",
        "views.h",
    ],
    implementation_deps = ["//sdfg/support:limits"],
    deps = [
        "//sdfg",
        "//sdfg/support:status",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_test(
    name = "builder_test",
    size = "small",
    srcs = ["builder_test.cc"],
    deps = [
        ":builder",
        "//sdfg/interpreter",
        "//sdfg/io:text",
        "//sdfg/support:testing",
        "@googletest//:gtest_main",
    ],
)

cc_test(
    name = "indexing_test",
    size = "small",
    srcs = ["indexing_test.cc"],
    deps = [
        ":builder",
        "//sdfg/interpreter",
        "//sdfg/io:json",
        "//sdfg/io:text",
        "//sdfg/io:text_parser",
        "//sdfg/support:testing",
        "//sdfg/validate:measured_sizes",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
