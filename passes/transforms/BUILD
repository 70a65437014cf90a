package(default_visibility = [
    "//compiler:__subpackages__",
    "//passes:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "transforms",
    srcs = [
        "block_sums.cc",
        "carried_scalars.cc",
        "expand_math.cc",
        "extract_nests.cc",
        "math_formulas.cc",
        "math_formulas.h",
        "prefetch.cc",
        "privatize.cc",
        "recognize_reductions.cc",
        "reindex.cc",
        "scalarize.cc",
        "staging.cc",
        "update_in_place.cc",
        "update_in_place.h",
    ],
    hdrs = [
        "block_sums.h",
        "carried_scalars.h",
        "expand_math.h",
        "extract_nests.h",
        "prefetch.h",
        "privatize.h",
        "recognize_reductions.h",
        "reindex.h",
        "scalarize.h",
        "staging.h",
    ],
    deps = [
        "//passes:append",
        "//passes:float_mode",
        "//passes:remarks",
        "//passes/analysis",
        "//passes/polyhedral",
        "//sdfg",
        "//sdfg:masked",
        "//sdfg/support:status",
        "@abseil-cpp//absl/container:btree",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_test(
    name = "transforms_test",
    size = "small",
    srcs = ["transforms_test.cc"],
    deps = [
        ":transforms",
        "//passes:testing",
        "@googletest//:gtest_main",
    ],
)
