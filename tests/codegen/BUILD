# Tests of the printers under codegen/, which need the compiler to build and run
# what they print.

ON_THE_EMULATOR = {
    "CODEGEN_TARGET": "cuda",
    "LD_LIBRARY_PATH": "tests/cuda/emulator",
}

cc_library(
    name = "testing",
    testonly = True,
    srcs = ["testing.cc"],
    hdrs = ["testing.h"],
    deps = [
        "//codegen/cuda",
        "//codegen/library",
        "//codegen/library:abi",
        "//codegen/openmp",
        "//compiler/cuda",
        "//compiler/native:build_library",
        "//compiler/native:shared_library",
        "//passes/gpu",
        "//sdfg",
        "//sdfg/interpreter",
        "//sdfg/interpreter:testing",
        "//sdfg/io:text_parser",
        "//sdfg/support:status",
        "//sdfg/validate",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest",
    ],
)

[
    cc_library(
        name = topic + "_cases",
        testonly = True,
        srcs = [topic + "_test.cc"],
        deps = [
            ":testing",
            "//codegen/cuda",
            "//codegen/library",
            "//codegen/openmp",
            "//compiler/native:build_library",
            "//sdfg",
            "//sdfg/interpreter:random_inputs",
            "//sdfg/support:testing",
            "@abseil-cpp//absl/strings",
            "@googletest//:gtest_main",
        ],
        alwayslink = True,
    )
    for topic in [
        "cuda",
        "library",
        "openmp",
        "operations",
        "statement",
    ]
]

[
    cc_test(
        name = topic + "_test",
        size = "medium",
        deps = [":%s_cases" % topic],
    )
    for topic in [
        "library",
        "openmp",
        "operations",
        "statement",
    ]
]

[
    cc_test(
        name = name,
        size = "medium",
        args = ["--gtest_filter=" + cases],
        data = ["//tests/cuda/emulator"],
        env = ON_THE_EMULATOR,
        deps = [":%s_cases" % topic],
    )
    for name, topic, cases in [
        ("cuda_test", "cuda", "*"),
        ("cuda_library_test", "library", "*"),
        # A GPU's threads have no vectors.
        ("cuda_operations_test", "operations", "*x1:HalfTest.*"),
    ]
]
