package(default_visibility = [
    "//compiler:__subpackages__",
    "//passes:__subpackages__",
])

cc_library(
    name = "schedule",
    srcs = [
        "block_products.cc",
        "block_products.h",
        "block_shape.cc",
        "block_shape.h",
        "fuse_nests.cc",
        "fuse_plans.cc",
        "fuse_plans.h",
        "fusion_group.cc",
        "fusion_group.h",
        "loop_cost.cc",
        "loop_cost.h",
        "loops.cc",
        "loops.h",
        "matrix_product.cc",
        "matrix_product.h",
        "merge_serial_kernels.cc",
        "optimize_loops.cc",
        "packed_product.cc",
        "packed_product.h",
        "register_tile.cc",
        "register_tile.h",
        "search_plan.cc",
        "search_plan.h",
        "search_state.h",
        "tile_band.cc",
        "tile_band.h",
        "tile_reductions.cc",
        "tile_sizes.cc",
    ],
    hdrs = [
        "fuse_nests.h",
        "merge_serial_kernels.h",
        "optimize_loops.h",
        "options.h",
        "tile_reductions.h",
        "tile_sizes.h",
    ],
    deps = [
        "//passes:analysis",
        "//passes:target",
        "//passes/polyhedral",
        "//passes/transforms",
        "//sdfg",
        "//sdfg/support:status",
        "@abseil-cpp//absl/container:btree",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_test(
    name = "schedule_test",
    size = "small",
    srcs = ["schedule_test.cc"],
    deps = [
        ":schedule",
        "//passes:testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_test(
    name = "optimize_loops_test",
    size = "medium",
    srcs = ["optimize_loops_test.cc"],
    deps = [
        ":schedule",
        "//passes:testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
