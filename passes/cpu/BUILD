package(default_visibility = ["//passes:pipelines"])

cc_library(
    name = "cpu",
    srcs = [
        "attention.cc",
        "merge_serial_kernels.cc",
        "parallelize_maps.cc",
        "schedule_bodies.cc",
    ],
    hdrs = [
        "attention.h",
        "merge_serial_kernels.h",
        "parallelize_maps.h",
        "schedule_bodies.h",
    ],
    deps = [
        "//passes:options",
        "//passes:remarks",
        "//passes/algorithms:attention",
        "//passes/analysis",
        "//passes/analysis:kernel_form",
        "//passes/fusion",
        "//passes/polyhedral",
        "//sdfg",
        "//sdfg:work",
        "//sdfg/support:status",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
    ],
)

cc_test(
    name = "schedule_test",
    size = "small",
    srcs = ["schedule_test.cc"],
    deps = [
        ":cpu",
        "//passes:testing",
        "//passes/contraction",
        "//passes/fusion",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
