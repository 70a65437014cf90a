package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "validate",
    srcs = [
        "nest.cc",
        "nest.h",
        "validate.cc",
    ],
    hdrs = ["validate.h"],
    implementation_deps = [
        "//sdfg:masked",
        "//sdfg/support:limits",
    ],
    deps = [
        "//sdfg",
        "//sdfg/ops",
        "//sdfg/support:status",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/functional:overload",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "symbol_sources",
    srcs = ["symbol_sources.cc"],
    hdrs = ["symbol_sources.h"],
    deps = [
        "//sdfg",
        "//sdfg/support:status",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "measured_sizes",
    srcs = ["measured_sizes.cc"],
    hdrs = ["measured_sizes.h"],
    deps = [
        "//sdfg",
        "@abseil-cpp//absl/container:flat_hash_map",
    ],
)

cc_test(
    name = "validate_test",
    size = "small",
    srcs = ["validate_test.cc"],
    deps = [
        ":validate",
        "//sdfg",
        "//sdfg/io:text_parser",
        "//sdfg/support:testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
