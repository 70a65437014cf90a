# Where the time goes: `polyloom bench --profile`.

load("//tools:embed.bzl", "embed_text")

package(default_visibility = ["//compiler:__subpackages__"])

cc_library(
    name = "profile",
    srcs = [
        "machine.cc",
        "profile.cc",
        "report.cc",
    ],
    hdrs = [
        "machine.h",
        "profile.h",
        "report.h",
    ],
    implementation_deps = [
        ":limits_c",
        "//codegen/openmp",
        "//compiler:program",
        "//compiler/native:build_library",
        "//compiler/native:shared_library",
        "//passes:append",
        "//passes/analysis",
        "//sdfg/interpreter:bind_symbols",
        "//sdfg/support:status",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@nlohmann_json//:json",
    ],
    deps = [
        ":count_work",
        ":instrumented",
        "//compiler:compile",
        "//compiler:layer_names",
        "//sdfg",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

embed_text(
    name = "limits_c",
    src = "limits.c",
    constant = "kLimitsC",
)

cc_library(
    name = "clock",
    hdrs = ["clock.h"],
)

cc_library(
    name = "instrumented",
    srcs = ["instrumented.cc"],
    hdrs = ["instrumented.h"],
    implementation_deps = [
        "//compiler/native:build_library",
        "//passes:append",
        "//sdfg/support:status",
    ],
    deps = [
        ":clock",
        "//codegen/openmp",
        "//compiler:compile",
        "//compiler:program",
        "//sdfg",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "count_work",
    srcs = ["count_work.cc"],
    hdrs = ["count_work.h"],
    deps = [
        "//sdfg",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/container:node_hash_map",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "cut_out",
    srcs = ["cut_out.cc"],
    hdrs = ["cut_out.h"],
    implementation_deps = [
        "//compiler:program",
        "//sdfg/interpreter:bind_symbols",
        "//sdfg/support:status",
        "//sdfg/validate",
    ],
    deps = [
        "//compiler:compile",
        "//sdfg",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_test(
    name = "profile_test",
    size = "small",
    srcs = ["profile_test.cc"],
    deps = [
        ":cut_out",
        ":profile",
        "//codegen/openmp",
        "//passes:testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
        "@nlohmann_json//:json",
    ],
)
