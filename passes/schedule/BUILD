package(default_visibility = [
    "//compiler:__subpackages__",
    "//passes:__subpackages__",
])

cc_library(
    name = "schedule",
    srcs = [
        "fuse_nests.cc",
        "fusion_group.cc",
        "fusion_group.h",
        "loops.cc",
        "loops.h",
        "merge_serial_kernels.cc",
        "register_tile.cc",
        "register_tile.h",
        "tile_reductions.cc",
        "tile_sizes.cc",
    ],
    hdrs = [
        "fuse_nests.h",
        "merge_serial_kernels.h",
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
