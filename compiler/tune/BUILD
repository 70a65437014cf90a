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
        "checked_variants.cc",
        "race.cc",
        "race.h",
        "search.cc",
    ],
    hdrs = [
        "checked_variants.h",
        "search.h",
        "variant.h",
    ],
    implementation_deps = [
        ":recipes",
        "//compiler:check",
        "//passes:append",
        "//passes/analysis",
        "//sdfg/support:status",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
    ],
    deps = [
        "//compiler:compile",
        "//compiler:program",
        "//compiler/profile:instrumented",
        "//passes:choices",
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
        ":recipes",
        ":search",
        "//compiler:files",
        "//passes:testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
