# The pipeline's kernels for a GPU, in the interpreter.

cc_library(
    name = "testing",
    testonly = True,
    srcs = ["testing.cc"],
    hdrs = ["testing.h"],
    deps = [
        "//compiler:pipeline",
        "//passes:testing",
        "//passes/gpu",
        "//sdfg",
    ],
)

cc_test(
    name = "gpu_mapping_test",
    size = "medium",
    srcs = [
        "fuse_kernels_test.cc",
        "join_small_kernels_test.cc",
        "map_to_threads_test.cc",
        "merge_siblings_test.cc",
        "parallelize_loops_test.cc",
        "place_barriers_test.cc",
        "tile_products_test.cc",
    ],
    deps = [
        ":testing",
        "//passes:testing",
        "//passes/gpu",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
