package(default_visibility = ["//codegen:__subpackages__"])

cc_library(
    name = "c",
    srcs = [
        "code.cc",
        "dots.cc",
        "escape.cc",
        "function.cc",
        "half.cc",
        "index.cc",
        "masks.cc",
        "masks.h",
        "operations.cc",
        "prelude.cc",
        "statement.cc",
        "tasklet.cc",
        "transpose.cc",
        "transpose.h",
    ],
    hdrs = [
        "code.h",
        "escape.h",
        "function.h",
        "index.h",
        "operations.h",
        "prelude.h",
        "statement.h",
        "tasklet.h",
    ],
    deps = [
        "//sdfg",
        "//sdfg:masked",
        "//sdfg/symbolic",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/log",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "plain_function",
    srcs = ["plain_function.cc"],
    hdrs = ["plain_function.h"],
    implementation_deps = [
        ":c",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/strings",
    ],
    visibility = ["//compiler:__pkg__"],
    deps = [
        "//sdfg",
        "@abseil-cpp//absl/types:span",
    ],
)
