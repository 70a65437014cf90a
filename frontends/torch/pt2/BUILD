package(default_visibility = [
    "//frontends/torch:__subpackages__",
    "//python:__subpackages__",
    "//tests/fuzz/readers:__pkg__",
])

cc_library(
    name = "symbols",
    srcs = [
        "size_expression.cc",
        "symbols.cc",
    ],
    hdrs = [
        "size_expression.h",
        "symbols.h",
    ],
    deps = [
        "//frontends/torch/aten:graph",
        "//sdfg",
        "//sdfg/support:status",
        "//sdfg/symbolic",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "pt2",
    srcs = [
        "archive.cc",
        "archive.h",
        "load_tensor.cc",
        "load_tensor.h",
        "location.cc",
        "read_program.cc",
    ],
    hdrs = [
        "location.h",
        "read_program.h",
    ],
    deps = [
        ":symbols",
        "//frontends/torch/aten",
        "//frontends/torch/aten:graph",
        "//sdfg",
        "//sdfg/support:limits",
        "//sdfg/support:status",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@libzip",
        "@nlohmann_json//:json",
    ],
)

cc_test(
    name = "symbols_test",
    size = "small",
    srcs = ["symbols_test.cc"],
    deps = [
        ":symbols",
        "//sdfg/support:testing",
        "@googletest//:gtest_main",
    ],
)
