package(default_visibility = ["//passes:schedules"])

cc_library(
    name = "fusion",
    srcs = [
        "fuse_layers.cc",
        "fuse_nests.cc",
        "fusion_group.cc",
        "split_reductions.cc",
        "subprogram.cc",
    ],
    hdrs = [
        "fuse_layers.h",
        "fuse_nests.h",
        "fusion_group.h",
        "split_reductions.h",
        "subprogram.h",
    ],
    deps = [
        "//passes:append",
        "//passes:options",
        "//passes/analysis",
        "//passes/analysis:kernel_form",
        "//passes/analysis:kernel_memo",
        "//passes/contraction",
        "//passes/graph",
        "//passes/polyhedral",
        "//passes/polyhedral:compute_at",
        "//passes/transforms",
        "//sdfg",
        "//sdfg/support:status",
        "//targets:cpu",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)
