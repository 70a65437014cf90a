package(default_visibility = [
    "//frontends/torch:__subpackages__",
    "//python:__subpackages__",
])

cc_library(
    name = "graph",
    srcs = ["strides.cc"],
    hdrs = [
        "graph.h",
        "strides.h",
    ],
    deps = [
        "//sdfg",
        "//sdfg/builder",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "aten",
    srcs = [
        "arguments.cc",
        "heap.cc",
        "heap.h",
        "lower_activation.cc",
        "lower_arithmetic.cc",
        "lower_copy.cc",
        "lower_graph.cc",
        "lower_layer.cc",
        "lower_reduction.cc",
        "lower_view.cc",
        "promotion.cc",
        "promotion.h",
        "registry.cc",
        "schema.cc",
    ],
    hdrs = [
        "arguments.h",
        "lower_graph.h",
        "lowering.h",
        "registry.h",
        "schema.h",
    ],
    deps = [
        ":graph",
        "//sdfg",
        "//sdfg/builder",
        "//sdfg/ops",
        "//sdfg/support:status",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

cc_binary(
    name = "print_registry",
    testonly = True,
    srcs = ["print_registry.cc"],
    deps = [":aten"],
)
