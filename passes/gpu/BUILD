package(default_visibility = [
    "//compiler:__subpackages__",
    "//passes:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "gpu",
    srcs = [
        "band.cc",
        "band.h",
        "block_product.cc",
        "block_product.h",
        "box_maps.cc",
        "fuse_kernels.cc",
        "group.cc",
        "group.h",
        "host_level.cc",
        "host_level.h",
        "kernel.cc",
        "map_to_threads.cc",
        "parallelize_loops.cc",
        "place_barriers.cc",
        "product_kernel.cc",
        "product_kernel.h",
        "product_tile.cc",
        "team_kernel.cc",
        "team_kernel.h",
        "terms.cc",
        "terms.h",
        "thread_kernel.cc",
        "thread_kernel.h",
        "tile_products.cc",
    ],
    hdrs = [
        "box_maps.h",
        "fuse_kernels.h",
        "kernel.h",
        "map_to_threads.h",
        "options.h",
        "parallelize_loops.h",
        "place_barriers.h",
        "product_tile.h",
        "tile_products.h",
    ],
    deps = [
        "//passes:append",
        "//passes:float_mode",
        "//passes:options",
        "//passes/analysis",
        "//passes/contraction",
        "//passes/fusion",
        "//passes/loops",
        "//passes/polyhedral",
        "//passes/transforms",
        "//sdfg",
        "//sdfg/support:status",
        "//sdfg/symbolic",
        "//sdfg/validate:measured_sizes",
        "//targets:cpu",
        "//targets:gpu",
        "@abseil-cpp//absl/container:btree",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "testing",
    testonly = True,
    srcs = ["testing.cc"],
    hdrs = ["testing.h"],
    deps = [
        ":gpu",
        "//passes:testing",
        "//passes/contraction",
        "//passes/graph",
        "//passes/transforms",
        "//sdfg",
        "//sdfg/ops",
    ],
)

cc_test(
    name = "gpu_test",
    size = "medium",
    srcs = [
        "fuse_kernels_test.cc",
        "map_to_threads_test.cc",
        "parallelize_loops_test.cc",
        "place_barriers_test.cc",
        "tile_products_test.cc",
    ],
    deps = [
        ":gpu",
        ":testing",
        "//passes:testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_library(
    name = "vendor_calls",
    srcs = ["vendor_calls.cc"],
    hdrs = ["vendor_calls.h"],
    implementation_deps = [
        "//sdfg/builder",
        "//sdfg/ops",
        "//sdfg/ops:dense_forms",
        "//sdfg/support:status",
        "@abseil-cpp//absl/types:span",
    ],
    deps = [
        "//sdfg",
        "@abseil-cpp//absl/status",
    ],
)

cc_test(
    name = "vendor_calls_test",
    size = "small",
    srcs = ["vendor_calls_test.cc"],
    deps = [
        ":vendor_calls",
        "//passes:testing",
        "@googletest//:gtest_main",
    ],
)
