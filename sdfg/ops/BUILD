package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "ops",
    srcs = [
        "attention.cc",
        "attention_formulas.cc",
        "call.cc",
        "checked_index.cc",
        "contraction.cc",
        "definitions.h",
        "einsum.cc",
        "elementwise.cc",
        "expand.cc",
        "formulas.cc",
        "fused_products.cc",
        "fused_products.h",
        "grid_sample.cc",
        "indexing.cc",
        "indexing.h",
        "infer.cc",
        "interpolation.cc",
        "logic.cc",
        "normalization.cc",
        "operands.cc",
        "operator.cc",
        "ordering.cc",
        "padding.cc",
        "pooling.cc",
        "quantization.cc",
        "recurrence.cc",
        "reduction.cc",
        "registry.cc",
        "resize.cc",
        "rows.h",
        "scan.cc",
        "serial.cc",
        "sorting.cc",
        "transposed_convolution.cc",
        "window.cc",
    ],
    hdrs = [
        "attention.h",
        "attention_formulas.h",
        "call.h",
        "checked_index.h",
        "contraction.h",
        "expand.h",
        "formulas.h",
        "infer.h",
        "interpolation.h",
        "logic.h",
        "operands.h",
        "operator.h",
        "quantization.h",
        "registry.h",
        "replace.h",
        "serial.h",
        "window.h",
    ],
    deps = [
        ":tuple_reduction",
        "//sdfg",
        "//sdfg/builder",
        "//sdfg/support:status",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "tuple_reduction",
    srcs = [
        "tasks.cc",
        "tuple_reduction.cc",
    ],
    hdrs = [
        "tasks.h",
        "tuple_reduction.h",
    ],
    deps = [
        "//sdfg",
        "//sdfg/builder",
        "//sdfg/support:status",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "blocked_attention",
    srcs = [
        "blocked_attention.cc",
        "blocked_attention_gradient.cc",
        "head_task.cc",
        "head_task.h",
    ],
    hdrs = ["blocked_attention.h"],
    deps = [
        ":ops",
        ":tuple_reduction",
        "//sdfg",
        "//sdfg/builder",
        "//sdfg/support:status",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "division",
    srcs = ["division.cc"],
    hdrs = ["division.h"],
    deps = [
        ":ops",
        "//sdfg/builder",
        "//sdfg/support:status",
        "@abseil-cpp//absl/status",
    ],
)

cc_test(
    name = "ops_test",
    size = "small",
    srcs = ["ops_test.cc"],
    deps = [
        ":ops",
        "//sdfg",
        "//sdfg/builder",
        "//sdfg/interpreter",
        "//sdfg/interpreter:testing",
        "//sdfg/support:testing",
        "@googletest//:gtest_main",
    ],
)

cc_test(
    name = "rows_test",
    size = "small",
    srcs = ["rows_test.cc"],
    deps = [
        ":ops",
        "//sdfg",
        "//sdfg/builder",
        "//sdfg/interpreter",
        "//sdfg/interpreter:testing",
        "//sdfg/support:testing",
        "@googletest//:gtest_main",
    ],
)

cc_library(
    name = "dense_forms",
    srcs = ["dense_forms.cc"],
    hdrs = ["dense_forms.h"],
    implementation_deps = ["@abseil-cpp//absl/types:span"],
    deps = ["//sdfg"],
)

cc_library(
    name = "grouped_product",
    srcs = ["grouped_product.cc"],
    hdrs = ["grouped_product.h"],
    implementation_deps = [
        ":tuple_reduction",
        "//sdfg/support:status",
        "@abseil-cpp//absl/strings",
    ],
    deps = ["//sdfg/builder"],
)
