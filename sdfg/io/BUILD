package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "text",
    srcs = ["text.cc"],
    hdrs = ["text.h"],
    deps = [
        "//sdfg",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "text_parser",
    testonly = True,
    srcs = [
        "expression_parser.cc",
        "expression_parser.h",
        "text_parser.cc",
        "tokens.cc",
        "tokens.h",
    ],
    hdrs = ["text_parser.h"],
    deps = [
        "//sdfg",
        "//sdfg/interpreter:random_inputs",
        "//sdfg/support:status",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "json",
    srcs = [
        "json_cursor.h",
        "json_names.h",
        "json_reader.cc",
        "json_writer.cc",
    ],
    hdrs = ["json.h"],
    implementation_deps = ["//sdfg/support:limits"],
    deps = [
        "//sdfg",
        "//sdfg/support:names",
        "//sdfg/support:status",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@nlohmann_json//:json",
    ],
)

cc_library(
    name = "dot",
    srcs = ["dot.cc"],
    hdrs = ["dot.h"],
    deps = [
        ":text",
        "//sdfg",
        "@abseil-cpp//absl/strings",
    ],
)

cc_test(
    name = "io_test",
    size = "small",
    srcs = ["io_test.cc"],
    deps = [
        ":dot",
        ":json",
        ":text",
        ":text_parser",
        "//sdfg",
        "//sdfg/support:testing",
        "//sdfg/validate",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
