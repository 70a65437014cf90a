# `polyloom cc`, and whole C programs built with it.

load("//tools:python.bzl", "python_library", "python_test")

package(default_visibility = ["//compiler/cli:__pkg__"])

cc_library(
    name = "cc",
    srcs = [
        "arguments.cc",
        "arguments.h",
        "child_processes.cc",
        "compile_commands.cc",
        "conventions.cc",
        "conventions.h",
        "driver.cc",
        "expansion.cc",
        "expansion.h",
        "process.cc",
        "real_compiler.cc",
        "real_compiler.h",
        "remarks.cc",
        "remarks.h",
        "source_options.cc",
        "source_options.h",
        "whole_program.cc",
    ],
    hdrs = [
        "child_processes.h",
        "compile_commands.h",
        "driver.h",
        "process.h",
        "whole_program.h",
    ],
    implementation_deps = [
        ":compare_output",
        "//codegen/openmp",
        "//compiler:files",
        "//compiler/cuda",
        "//compiler/native:host_cpu",
        "//compiler/tune:recipes",
        "//frontends/c",
        "//frontends/c/syntax",
        "//passes:append",
        "//sdfg/support:status",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@nlohmann_json//:json",
    ],
    deps = [
        "//compiler:c_source",
        "//compiler:compile",
        "//compiler:interruption",
        "//frontends/c/syntax:language",
        "@abseil-cpp//absl/status:statusor",
    ],
)

python_library(
    name = "testing",
    testonly = True,
    srcs = ["testing.py"],
    data = [
        "//compiler",
        "@polyloom_c_environment//:prefix.txt",
    ],
    deps = ["//tools:runfiles"],
)

[
    python_test(
        name = topic + "_test",
        size = "medium",
        srcs = [topic + "_test.py"],
        data = glob(["testdata/*"]),
        deps = [
            ":testing",
            "//tools:runfiles",
        ],
    )
    for topic in [
        "cc",
        "cpp",
        "meaning",
        "openmp",
        "remarks",
        "threads",
    ]
]

python_test(
    name = "interruption_test",
    size = "medium",
    srcs = ["interruption_test.py"],
    data = ["//compiler"],
    deps = ["//tools:runfiles"],
)

cc_library(
    name = "compare_output",
    srcs = ["compare_output.cc"],
    hdrs = ["compare_output.h"],
    implementation_deps = [
        "//sdfg/support:status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
    deps = ["@abseil-cpp//absl/status:statusor"],
)

cc_test(
    name = "compare_output_test",
    size = "small",
    srcs = ["compare_output_test.cc"],
    deps = [
        ":compare_output",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
