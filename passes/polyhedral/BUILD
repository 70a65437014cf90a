package(default_visibility = ["//passes:__subpackages__"])

# The only user of isl. Its public headers show nothing of isl.
cc_library(
    name = "polyhedral",
    srcs = [
        "alignment.cc",
        "apply_plan.cc",
        "conflicts.cc",
        "dataflow.cc",
        "dependence_graph.cc",
        "dependences.cc",
        "dependences.h",
        "footprint.cc",
        "generate_loops.cc",
        "generate_loops.h",
        "isl_context.cc",
        "isl_context.h",
        "isl_schedule.cc",
        "isl_schedule.h",
        "localize.cc",
        "localize.h",
        "plan_parts.cc",
        "projection.cc",
        "schedule_tree.cc",
        "schedule_tree.h",
    ],
    hdrs = [
        "alignment.h",
        "apply_plan.h",
        "conflicts.h",
        "dataflow.h",
        "dependence_graph.h",
        "footprint.h",
        "loop_plan.h",
        "plan_parts.h",
        "projection.h",
    ],
    implementation_deps = ["//sdfg/support:cancellation"],
    visibility = [
        "//compiler/explain:__pkg__",
        "//passes:__subpackages__",
    ],
    deps = [
        "//passes:float_mode",
        "//passes/analysis",
        "//sdfg",
        "//sdfg/support:status",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@isl",
    ],
)

cc_test(
    name = "polyhedral_test",
    size = "small",
    srcs = ["polyhedral_test.cc"],
    deps = [
        ":polyhedral",
        "//passes:testing",
        "@googletest//:gtest_main",
    ],
)
