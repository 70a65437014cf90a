package(default_visibility = [
    "//compiler:__subpackages__",
    "//passes:__subpackages__",
])

cc_library(
    name = "memory",
    srcs = ["plan_arena.cc"],
    hdrs = ["plan_arena.h"],
    deps = [
        "//sdfg",
        "@abseil-cpp//absl/container:flat_hash_map",
    ],
)
