# `polyloom tune`, and the recipes that it stores.

package(default_visibility = [
    "//compiler:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "recipe_file",
    srcs = ["recipes.cc"],
    hdrs = ["recipes.h"],
    implementation_deps = [
        "//compiler:files",
        "//sdfg/support:status",
        "@abseil-cpp//absl/strings",
        "@nlohmann_json//:json",
    ],
    deps = [
        "//passes:choices",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "recipes",
    srcs = ["use_recipes.cc"],
    hdrs = ["use_recipes.h"],
    implementation_deps = [
        "//compiler/cuda",
        "//compiler/device:referee",
        "//sdfg/support:status",
        "@abseil-cpp//absl/strings",
        "@nlohmann_json//:json",
    ],
    visibility = [
        "//compiler:__subpackages__",
        "//python:__subpackages__",
    ],
    deps = [
        ":recipe_file",
        "//compiler:compile",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "search",
    srcs = [
        "race.cc",
        "search.cc",
    ],
    hdrs = [
        "race.h",
        "search.h",
        "variant.h",
    ],
    implementation_deps = [
        ":recipe_file",
        "//passes:append",
        "//sdfg/support:status",
        "@abseil-cpp//absl/types:span",
    ],
    deps = [
        "//compiler/profile:clock",
        "//passes:choices",
        "//sdfg",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "checked_variants",
    srcs = ["checked_variants.cc"],
    hdrs = ["checked_variants.h"],
    implementation_deps = [
        "//compiler:check",
        "//compiler/profile:clock",
        "//passes/analysis",
        "//sdfg/support:status",
        "@abseil-cpp//absl/strings:str_format",
    ],
    deps = [
        ":search",
        "//compiler:compile",
        "//compiler:program",
        "//compiler/profile:instrumented",
        "//sdfg",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_test(
    name = "tune_test",
    size = "medium",
    srcs = [
        "checked_variants_test.cc",
        "recipes_test.cc",
        "search_test.cc",
    ],
    deps = [
        ":checked_variants",
        ":recipes",
        ":search",
        "//compiler:files",
        "//passes:testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
