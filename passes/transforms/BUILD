package(default_visibility = [
    "//compiler:__subpackages__",
    "//passes:__subpackages__",
])

cc_library(
    name = "transforms",
    srcs = [
        "expand_math.cc",
        "reindex.cc",
        "staging.cc",
    ],
    hdrs = [
        "expand_math.h",
        "reindex.h",
        "staging.h",
    ],
    deps = [
        "//passes:analysis",
        "//sdfg",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_test(
    name = "transforms_test",
    size = "small",
    srcs = ["transforms_test.cc"],
    deps = [
        ":transforms",
        "//passes:testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
