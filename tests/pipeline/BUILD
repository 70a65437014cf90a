# All stages together, against the interpreter.

cc_test(
    name = "pipeline_test",
    size = "medium",
    srcs = ["pipeline_test.cc"],
    deps = [
        "//compiler:pipeline",
        "//sdfg/builder",
        "//sdfg/interpreter",
        "//sdfg/interpreter:testing",
        "//sdfg/io:text",
        "//sdfg/ops",
        "//sdfg/support:testing",
        "@googletest//:gtest_main",
    ],
)

cc_test(
    name = "accuracy_test",
    size = "medium",
    srcs = ["accuracy_test.cc"],
    deps = [
        "//compiler:pipeline",
        "//passes:testing",
        "//sdfg/builder",
        "//sdfg/ops",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_test(
    name = "fast_layers_test",
    size = "medium",
    srcs = ["fast_layers_test.cc"],
    deps = [
        "//compiler:pipeline",
        "//sdfg/builder",
        "//sdfg/interpreter",
        "//sdfg/interpreter:testing",
        "//sdfg/io:text",
        "//sdfg/ops",
        "//sdfg/support:testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
