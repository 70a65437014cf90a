package(default_visibility = ["//passes:schedules"])

cc_library(
    name = "attention",
    srcs = [
        "attention_mask.cc",
        "attention_mask.h",
        "tile_attention.cc",
    ],
    hdrs = ["tile_attention.h"],
    deps = [
        "//passes:options",
        "//passes/analysis",
        "//passes/analysis:kernel_form",
        "//passes/analysis:kernel_memo",
        "//passes/fusion",
        "//passes/polyhedral",
        "//sdfg",
        "//sdfg/builder",
        "//sdfg/interpreter",
        "//sdfg/ops",
        "//sdfg/support:status",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "winograd",
    srcs = [
        "window_product.cc",
        "window_product.h",
        "winograd.cc",
        "winograd_bounds.cc",
        "winograd_bounds.h",
        "winograd_matrices.cc",
        "winograd_matrices.h",
    ],
    hdrs = ["winograd.h"],
    deps = [
        "//passes:append",
        "//passes:options",
        "//passes/analysis",
        "//passes/analysis:kernel_form",
        "//passes/contraction",
        "//passes/loops:vectorize",
        "//passes/polyhedral",
        "//passes/transforms",
        "//sdfg",
        "//targets:cpu",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/log:check",
    ],
)
