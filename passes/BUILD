package(default_visibility = [
    "//benchmarks:__subpackages__",
    "//compiler:__subpackages__",
    "//passes:__subpackages__",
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
    name = "kernel_form",
    srcs = ["kernel_form.cc"],
    hdrs = ["kernel_form.h"],
    deps = [
        ":analysis",
        ":append",
        ":choices",
        "//sdfg",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "kernel_memo",
    srcs = ["kernel_memo.cc"],
    hdrs = ["kernel_memo.h"],
    deps = [
        ":analysis",
        ":append",
        "//sdfg",
        "//sdfg/support:status",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "target",
    hdrs = ["target.h"],
    deps = ["//sdfg"],
)

cc_library(
    name = "analysis",
    srcs = [
        "access_pattern.cc",
        "bounds.cc",
        "nest.cc",
        "usage.cc",
    ],
    hdrs = [
        "access_pattern.h",
        "bounds.h",
        "nest.h",
        "usage.h",
    ],
    deps = [
        ":target",
        "//sdfg",
        "//sdfg/builder",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/container:btree",
        "@abseil-cpp//absl/container:node_hash_map",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "testing",
    testonly = True,
    hdrs = ["testing.h"],
    deps = [
        "//sdfg/interpreter",
        "//sdfg/interpreter:testing",
        "//sdfg/io:text",
        "//sdfg/io:text_parser",
        "//sdfg/support:testing",
        "@abseil-cpp//absl/log:check",
    ],
)
