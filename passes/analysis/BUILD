package(default_visibility = [
    "//compiler:__subpackages__",
    "//passes:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "analysis",
    srcs = [
        "access_pattern.cc",
        "bounds.cc",
        "estimate_cycles.cc",
        "integer_range.cc",
        "nest.cc",
        "recurrence.cc",
        "recurrence.h",
        "usage.cc",
    ],
    hdrs = [
        "access_pattern.h",
        "bounds.h",
        "estimate_cycles.h",
        "integer_range.h",
        "nest.h",
        "sources.h",
        "usage.h",
    ],
    deps = [
        "//passes:append",
        "//passes:float_mode",
        "//sdfg",
        "//sdfg/builder",
        "//targets:cpu",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/container:btree",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/container:node_hash_map",
        "@abseil-cpp//absl/log:check",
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
        "//passes:append",
        "//passes:choices",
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
        "//passes:append",
        "//passes:remarks",
        "//sdfg",
        "//sdfg/support:status",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)
