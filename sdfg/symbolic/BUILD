package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "symbolic",
    srcs = [
        "division.cc",
        "interval.cc",
        "polynomial.cc",
        "polynomial.h",
        "predicate.cc",
        "sym_int.cc",
    ],
    hdrs = [
        "interval.h",
        "predicate.h",
        "sym_int.h",
    ],
    implementation_deps = ["//sdfg/support:limits"],
    deps = [
        "//sdfg/support:status",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_test(
    name = "sym_int_test",
    size = "small",
    srcs = ["sym_int_test.cc"],
    deps = [
        ":symbolic",
        "//sdfg/support:testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
