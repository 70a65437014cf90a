load("//tools:embed.bzl", "embed_text")

USERS = [
    "//benchmarks:__subpackages__",
    "//compiler:__subpackages__",
]

cc_library(
    name = "openmp",
    srcs = [
        "generate.cc",
        "header.cc",
        "header.h",
        "kernels.cc",
        "kernels.h",
        "signature.cc",
        "signature.h",
        "splice.cc",
        "weights.cc",
    ],
    hdrs = [
        "generate.h",
        "splice.h",
        "weights.h",
    ],
    implementation_deps = [
        ":abi_h",
        ":entry_points_c",
        ":launch_c",
        ":system_c",
        "//sdfg/support:status",
        "//sdfg/validate:symbol_sources",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@nlohmann_json//:json",
    ],
    visibility = USERS,
    deps = [
        "//codegen/c",
        "//sdfg",
        "//sdfg:call_contract",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "abi",
    hdrs = ["abi.h"],
    visibility = USERS,
)

embed_text(
    name = "abi_h",
    src = "abi.h",
    constant = "kAbiH",
)

embed_text(
    name = "entry_points_c",
    src = "runtime/entry_points.c",
    constant = "kEntryPointsC",
)

embed_text(
    name = "launch_c",
    src = "runtime/launch.c",
    constant = "kLaunchC",
)

embed_text(
    name = "system_c",
    src = "runtime/system.c",
    constant = "kSystemC",
)

cc_library(
    name = "testing",
    testonly = True,
    srcs = ["testing.cc"],
    hdrs = ["testing.h"],
    visibility = ["//codegen:__subpackages__"],
    deps = [
        ":abi",
        ":openmp",
        "//compiler/native:build_library",
        "//compiler/native:shared_library",
        "//sdfg",
        "//sdfg/interpreter",
        "//sdfg/interpreter:testing",
        "//sdfg/io:text_parser",
        "//sdfg/validate",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest",
    ],
)

cc_test(
    name = "generate_test",
    size = "small",
    srcs = ["generate_test.cc"],
    deps = [
        ":openmp",
        ":testing",
        "//sdfg/interpreter:random_inputs",
        "//sdfg/support:testing",
        "@googletest//:gtest_main",
    ],
)
