package(default_visibility = [
    "//benchmarks:__subpackages__",
    "//compiler:__subpackages__",
    "//passes:__subpackages__",
    "//tests:__subpackages__",
])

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
    name = "float_mode",
    hdrs = ["float_mode.h"],
)
