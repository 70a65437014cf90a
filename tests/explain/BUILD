# The passes' remarks, as `polyloom explain` presents them.

load("//tools:python.bzl", "python_test")

cc_test(
    name = "explain_test",
    size = "small",
    srcs = ["explain_test.cc"],
    deps = [
        "//compiler:compile",
        "//compiler/explain",
        "//sdfg/io:text_parser",
        "//sdfg/support:testing",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

python_test(
    name = "c_files_test",
    size = "small",
    srcs = ["c_files_test.py"],
    data = [
        "testdata/nests.c",
        "//compiler",
    ],
    deps = ["//tools:runfiles"],
)

python_test(
    name = "page_test",
    size = "medium",
    srcs = ["page_test.py"],
    data = ["//compiler"],
    deps = [
        "//tools:runfiles",
        "//tools/browser",
    ],
)
