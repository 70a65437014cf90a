package(default_visibility = [
    "//compiler:__subpackages__",
    "//passes:__subpackages__",
])

cc_library(
    name = "graph",
    srcs = [
        "choose_layouts.cc",
        "elide_copies.cc",
        "fold_batch_norm.cc",
        "fold_constants.cc",
        "inline_producers.cc",
        "merge_projections.cc",
        "pad_containers.cc",
        "remove_dead_nodes.cc",
    ],
    hdrs = [
        "choose_layouts.h",
        "elide_copies.h",
        "fold_batch_norm.h",
        "fold_constants.h",
        "inline_producers.h",
        "merge_projections.h",
        "pad_containers.h",
        "remove_dead_nodes.h",
    ],
    deps = [
        "//passes:analysis",
        "//passes:target",
        "//sdfg",
        "//sdfg/builder",
        "//sdfg/interpreter",
        "//sdfg/ops",
        "//sdfg/support:status",
        "@abseil-cpp//absl/container:btree",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_test(
    name = "graph_test",
    size = "small",
    srcs = [
        "elide_copies_test.cc",
        "graph_test.cc",
    ],
    deps = [
        ":graph",
        "//passes:testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
