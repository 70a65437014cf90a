package(default_visibility = ["//passes:schedules"])

cc_library(
    name = "vectorize",
    srcs = ["vectorize.cc"],
    hdrs = ["vectorize.h"],
    deps = [
        "//passes:append",
        "//passes:float_mode",
        "//passes:remarks",
        "//passes/analysis",
        "//passes/transforms",
        "//sdfg",
        "//sdfg:masked",
        "//targets:cpu",
    ],
)

cc_library(
    name = "loops",
    srcs = [
        "block_products.cc",
        "block_products.h",
        "fuse_plans.cc",
        "limit_scratch.cc",
        "limit_scratch.h",
        "loop_choices.cc",
        "loop_cost.cc",
        "loop_remarks.cc",
        "loop_remarks.h",
        "optimize_loops.cc",
        "search_form.cc",
        "search_form.h",
        "search_plan.cc",
        "search_plan.h",
        "tile_band.cc",
        "tile_band.h",
        "whole_products.cc",
        "whole_products.h",
    ],
    hdrs = [
        "fuse_plans.h",
        "loop_choices.h",
        "loop_cost.h",
        "optimize_loops.h",
        "search_state.h",
    ],
    deps = [
        ":vectorize",
        "//passes:append",
        "//passes:choices",
        "//passes:options",
        "//passes/analysis",
        "//passes/analysis:kernel_form",
        "//passes/contraction",
        "//passes/polyhedral",
        "//passes/transforms",
        "//sdfg",
        "//sdfg/support:status",
        "@abseil-cpp//absl/container:btree",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_test(
    name = "optimize_loops_test",
    size = "medium",
    srcs = ["optimize_loops_test.cc"],
    deps = [
        ":loops",
        "//passes:testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_test(
    name = "loop_candidates_test",
    size = "medium",
    srcs = ["loop_candidates_test.cc"],
    deps = [
        ":loops",
        "//passes:testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
