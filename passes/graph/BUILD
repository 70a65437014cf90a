package(default_visibility = [
    "//compiler:__subpackages__",
    "//passes:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "small_subscripts",
    srcs = ["small_subscripts.cc"],
    hdrs = ["small_subscripts.h"],
    deps = ["//sdfg"],
)

cc_library(
    name = "evaluator",
    hdrs = ["evaluator.h"],
    deps = [
        "//sdfg",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "graph",
    srcs = [
        "constant_values.cc",
        "elide_copies.cc",
        "fold_batch_norm.cc",
        "fold_constants.cc",
        "inline_producers.cc",
        "merge_projections.cc",
        "pad_containers.cc",
        "remove_dead_nodes.cc",
        "share_tables.cc",
        "split_at_conditions.cc",
        "split_formulas.cc",
    ],
    hdrs = [
        "constant_values.h",
        "elide_copies.h",
        "fold_batch_norm.h",
        "fold_constants.h",
        "inline_producers.h",
        "merge_projections.h",
        "pad_containers.h",
        "remove_dead_nodes.h",
        "share_tables.h",
        "split_at_conditions.h",
        "split_formulas.h",
    ],
    implementation_deps = [
        ":small_subscripts",
        "//sdfg/ops:dense_forms",
    ],
    deps = [
        ":evaluator",
        "//passes:append",
        "//passes:float_mode",
        "//passes:remarks",
        "//passes/analysis",
        "//passes/polyhedral",
        "//sdfg",
        "//sdfg/builder",
        "//sdfg/interpreter",
        "//sdfg/ops",
        "//sdfg/support:cancellation",
        "//sdfg/support:status",
        "@abseil-cpp//absl/container:btree",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
    ],
)

cc_library(
    name = "narrow_layers",
    srcs = ["narrow_layers.cc"],
    hdrs = ["narrow_layers.h"],
    implementation_deps = [
        ":graph",
        "//passes/analysis",
        "//sdfg/builder",
        "//sdfg/ops",
        "//sdfg/support:status",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/strings",
    ],
    deps = [
        "//passes:narrowing",
        "//passes:remarks",
        "//sdfg",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "recognize",
    srcs = [
        "fold_masks.cc",
        "pattern_site.cc",
        "recognize_attention.cc",
        "recognize_gelu.cc",
        "recognize_log_softmax.cc",
        "recognize_norms.cc",
        "recognize_operators.cc",
        "recognize_products.cc",
        "recognize_products.h",
        "recognize_rules.h",
        "recognize_scores.cc",
        "recognize_scores.h",
    ],
    hdrs = [
        "fold_masks.h",
        "pattern_site.h",
        "recognize_operators.h",
    ],
    implementation_deps = [":small_subscripts"],
    deps = [
        ":graph",
        "//passes:append",
        "//passes:remarks",
        "//passes/analysis",
        "//sdfg",
        "//sdfg/builder",
        "//sdfg/interpreter",
        "//sdfg/ops",
        "@abseil-cpp//absl/container:btree",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_test(
    name = "recognize_test",
    size = "small",
    srcs = [
        "recognize_attention_test.cc",
        "recognize_operators_test.cc",
        "recognize_testing.h",
    ],
    deps = [
        ":recognize",
        "//passes:testing",
        "//sdfg/builder",
        "//sdfg/ops",
        "@googletest//:gtest_main",
    ],
)

cc_test(
    name = "graph_test",
    size = "small",
    srcs = [
        "elide_copies_test.cc",
        "graph_test.cc",
    ],
    deps = [
        ":graph",
        "//passes:testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
