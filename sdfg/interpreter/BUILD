package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "interpreter",
    srcs = [
        "execute.cc",
        "execute.h",
        "instruction.cc",
        "instruction.h",
        "interpreter.cc",
        "tape.cc",
        "tape.h",
    ],
    hdrs = ["interpreter.h"],
    implementation_deps = ["//sdfg/support:cancellation"],
    deps = [
        ":bind_symbols",
        "//sdfg",
        "//sdfg/ops",
        "//sdfg/support:status",
        "//sdfg/validate",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/log",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "bind_symbols",
    srcs = ["bind_symbols.cc"],
    hdrs = ["bind_symbols.h"],
    deps = [
        "//sdfg",
        "//sdfg/support:status",
        "//sdfg/validate:symbol_sources",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "random_inputs",
    srcs = ["random_inputs.cc"],
    hdrs = ["random_inputs.h"],
    deps = ["//sdfg"],
)

cc_library(
    name = "testing",
    testonly = True,
    srcs = ["testing.cc"],
    hdrs = ["testing.h"],
    deps = [
        ":random_inputs",
        "//sdfg",
        "@abseil-cpp//absl/types:span",
        "@googletest//:gtest",
    ],
)

cc_test(
    name = "interpreter_test",
    size = "small",
    srcs = ["interpreter_test.cc"],
    deps = [
        ":interpreter",
        ":testing",
        "//sdfg/io:text_parser",
        "//sdfg/support:testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_binary(
    name = "interpreter_benchmark",
    testonly = True,
    srcs = ["interpreter_benchmark.cc"],
    deps = [
        ":interpreter",
        ":random_inputs",
        "//sdfg/io:text_parser",
        "@google_benchmark//:benchmark_main",
    ],
)
