package(default_visibility = [
    "//frontends/torch:__subpackages__",
    "//python:__subpackages__",
])

cc_library(
    name = "graph",
    srcs = [
        "numbers.cc",
        "strides.cc",
    ],
    hdrs = [
        "graph.h",
        "numbers.h",
        "strides.h",
    ],
    implementation_deps = ["//sdfg/support:limits"],
    deps = [
        "//sdfg",
        "//sdfg/builder",
        "//sdfg/support:status",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_library(
    name = "aten",
    srcs = glob(
        ["*.cc"],
        exclude = [
            "*_test.cc",
            "numbers.cc",
            "print_registry.cc",
            "strides.cc",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "graph.h",
            "numbers.h",
            "strides.h",
        ],
    ),
    deps = [
        ":graph",
        "//sdfg",
        "//sdfg/builder",
        "//sdfg/ops",
        "//sdfg/ops:division",
        "//sdfg/ops:grouped_product",
        "//sdfg/support:limits",
        "//sdfg/support:status",
        "//sdfg/validate:measured_sizes",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_binary(
    name = "print_registry",
    testonly = True,
    srcs = ["print_registry.cc"],
    deps = [":aten"],
)
