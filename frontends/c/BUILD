# From the loop nests of a C file to graphs. docs/c.md is the manual.

cc_library(
    name = "c",
    srcs = [
        "contraction.cc",
        "contraction.h",
        "delinearize.cc",
        "delinearize.h",
        "domain.cc",
        "domain.h",
        "errors.cc",
        "errors.h",
        "find_regions.cc",
        "index_reader.cc",
        "index_reader.h",
        "liveness.cc",
        "lower.cc",
        "lower.h",
        "parameters.cc",
        "parameters.h",
        "region.cc",
        "scalar_stores.cc",
        "scalar_stores.h",
        "shape_arrays.cc",
        "shape_arrays.h",
    ],
    hdrs = [
        "find_regions.h",
        "liveness.h",
        "region.h",
    ],
    implementation_deps = [
        "//sdfg:masked",
        "//sdfg/support:status",
        "//sdfg/symbolic",
        "//sdfg/validate",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/strings",
    ],
    visibility = ["//compiler:__subpackages__"],
    deps = [
        "//frontends/c/syntax",
        "//sdfg",
        "//sdfg:call_contract",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_test(
    name = "find_regions_test",
    size = "small",
    srcs = ["find_regions_test.cc"],
    deps = [
        ":c",
        "//frontends/c/syntax:parse",
        "//sdfg/interpreter",
        "//sdfg/io:text",
        "//sdfg/support:testing",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

filegroup(
    name = "programs",
    testonly = True,
    srcs = glob(["testdata/*"]),
    visibility = [
        "//compiler:__subpackages__",
        "//tests:__subpackages__",
    ],
)
