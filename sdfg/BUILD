package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "sdfg",
    srcs = [
        "array.cc",
        "attributes.cc",
        "container.cc",
        "dtype.cc",
        "memlet.cc",
        "node.cc",
        "scalar.cc",
        "sdfg.cc",
        "traverse.cc",
        "value.cc",
        "words.cc",
    ],
    hdrs = [
        "array.h",
        "attributes.h",
        "container.h",
        "dtype.h",
        "memlet.h",
        "node.h",
        "scalar.h",
        "sdfg.h",
        "traverse.h",
        "value.h",
        "words.h",
    ],
    implementation_deps = ["//sdfg/support:cancellation"],
    deps = [
        "//sdfg/support:names",
        "//sdfg/support:status",
        "//sdfg/symbolic",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/functional:overload",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "call_contract",
    hdrs = ["call_contract.h"],
    deps = [
        ":sdfg",
        "//sdfg/symbolic",
    ],
)

cc_library(
    name = "coverage",
    hdrs = ["coverage.h"],
    deps = ["//sdfg/symbolic"],
)

cc_library(
    name = "masked",
    srcs = ["masked.cc"],
    hdrs = ["masked.h"],
    deps = [
        ":sdfg",
        "@abseil-cpp//absl/container:flat_hash_set",
    ],
)

cc_library(
    name = "work",
    srcs = ["work.cc"],
    hdrs = ["work.h"],
    deps = [
        ":call_contract",
        ":sdfg",
        "@abseil-cpp//absl/strings",
    ],
)

cc_test(
    name = "sdfg_test",
    size = "small",
    srcs = ["sdfg_test.cc"],
    deps = [
        ":sdfg",
        "//sdfg/io:text",
        "//sdfg/io:text_parser",
        "//sdfg/support:testing",
        "@googletest//:gtest_main",
    ],
)
