package(default_visibility = ["//passes:pipelines"])

cc_library(
    name = "memory",
    srcs = ["plan_arena.cc"],
    hdrs = ["plan_arena.h"],
    deps = [
        "//sdfg",
        "//sdfg/support:status",
        "//sdfg/validate:measured_sizes",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/status",
    ],
)

cc_test(
    name = "plan_arena_test",
    size = "small",
    srcs = ["plan_arena_test.cc"],
    deps = [
        ":memory",
        "//passes:testing",
        "@googletest//:gtest_main",
    ],
)
