package(default_visibility = [
    "//benchmarks:__subpackages__",
    "//compiler:__subpackages__",
    "//passes:__subpackages__",
    "//tests:__subpackages__",
])

# Who may use a whole stage.
package_group(
    name = "pipelines",
    packages = [
        "//compiler/...",
        "//tests/...",
    ],
)

# Who may know a target. The other passes are the same for all.
package_group(
    name = "schedules",
    includes = [":pipelines"],
    packages = [
        "//passes",
        "//passes/algorithms",
        "//passes/contraction",
        "//passes/cpu",
        "//passes/fusion",
        "//passes/gpu",
        "//passes/loops",
    ],
)

cc_library(
    name = "append",
    hdrs = ["append.h"],
)

cc_library(
    name = "choices",
    srcs = ["choices.cc"],
    hdrs = ["choices.h"],
    deps = [
        "//sdfg",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "testing",
    testonly = True,
    hdrs = ["testing.h"],
    deps = [
        ":remarks",
        "//sdfg/interpreter",
        "//sdfg/interpreter:testing",
        "//sdfg/io:text",
        "//sdfg/io:text_parser",
        "//sdfg/support:testing",
        "@abseil-cpp//absl/log:check",
    ],
)

cc_library(
    name = "options",
    hdrs = ["options.h"],
    visibility = [":schedules"],
    deps = [
        ":choices",
        ":float_mode",
        ":remarks",
        "//targets:cpu",
    ],
)

cc_library(
    name = "remarks",
    srcs = ["remarks.cc"],
    hdrs = ["remarks.h"],
    deps = [
        "//sdfg",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
    ],
)

cc_library(
    name = "narrowing",
    hdrs = ["narrowing.h"],
)

cc_library(
    name = "float_mode",
    hdrs = ["float_mode.h"],
)
