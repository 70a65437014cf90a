# Checks and times a GPU's candidates on the device, in a child process.

load("//tools:embed.bzl", "embed_text")

cc_library(
    name = "referee",
    srcs = [
        "hearing.cc",
        "hearing.h",
        "ledger.cc",
        "ledger.h",
        "referee.cc",
        "scheduler.cc",
        "scheduler.h",
    ],
    hdrs = ["referee.h"],
    implementation_deps = [
        ":stage",
        ":trial",
        "//compiler/profile:count_work",
        "//passes:append",
        "//passes/analysis",
        "//sdfg/support:status",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/strings",
    ],
    visibility = ["//compiler:__subpackages__"],
    deps = [
        "//compiler:compile",
        "//compiler/cuda",
        "//compiler/tune:recipe_file",
        "//compiler/tune:search",
        "//sdfg",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "stage",
    hdrs = ["stage.h"],
    visibility = ["//python:__pkg__"],
)

cc_library(
    name = "trial",
    srcs = [
        "agreement.cc",
        "excerpt.cc",
        "trial.cc",
    ],
    hdrs = [
        "agreement.h",
        "excerpt.h",
        "trial.h",
    ],
    implementation_deps = [
        "//codegen/library:digest",
        "//compiler:check",
        "//compiler:compile",
        "//compiler:program",
        "//compiler/cuda",
        "//compiler/profile:clock",
        "//compiler/profile:cut_out",
        "//passes/memory",
        "//sdfg/interpreter:random_inputs",
        "//sdfg/io:text",
        "//sdfg/support:cancellation",
        "//sdfg/support:status",
        "//sdfg/validate",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
    deps = [
        ":sandbox",
        "//codegen/cuda",
        "//compiler/tune:search",
        "//sdfg",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "sandbox",
    srcs = [
        "child.cc",
        "sandbox.cc",
    ],
    hdrs = [
        "child.h",
        "protocol.h",
        "sandbox.h",
    ],
    implementation_deps = [
        ":protocol_h",
        ":runner_c",
        "//codegen/cuda:driver_c",
        "//codegen/library:abi_h",
        "//compiler:mapped_file",
        "//compiler/cuda",
        "//compiler/native:build_library",
        "//compiler/profile:clock",
        "//sdfg/support:cancellation",
        "//sdfg/support:status",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
    deps = [
        "//compiler:files",
        "//sdfg",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

embed_text(
    name = "protocol_h",
    src = "protocol.h",
    constant = "kProtocolH",
)

embed_text(
    name = "runner_c",
    src = "runner.c",
    constant = "kRunnerC",
)

cc_test(
    name = "device_test",
    size = "small",
    srcs = [
        "agreement_test.cc",
        "excerpt_test.cc",
    ],
    deps = [
        ":trial",
        "//sdfg/interpreter",
        "//sdfg/interpreter:random_inputs",
        "//sdfg/io:text_parser",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
