load("@polyloom//:defs.bzl", "polyloom_library")

# A model, compiled at build time. Its source could as well be a .pt2 or an
# .onnx file; this one is written by a program below.
polyloom_library(
    name = "scorer",
    src = "scorer.sdfg.json",
    cpu = "x86-64-v2",
    target = "openmp",
)

cc_test(
    name = "scorer_test",
    size = "small",
    srcs = ["scorer_test.c"],
    linkopts = ["-lm"],
    deps = [":scorer"],
)

# A C file, whose loop nests are optimized.
polyloom_library(
    name = "product",
    src = "product.c",
    hdrs = ["product.h"],
    cpu = "x86-64-v2",
)

cc_test(
    name = "product_test",
    size = "small",
    srcs = ["product_test.c"],
    deps = [":product"],
)

# A custom operator, through the C++ interface.
cc_library(
    name = "swish",
    srcs = ["swish.cc"],
    hdrs = ["swish.h"],
    deps = ["@polyloom//:api"],
)

cc_test(
    name = "swish_test",
    size = "small",
    srcs = ["swish_test.cc"],
    deps = [
        ":swish",
        "@polyloom//:api",
    ],
)

cc_binary(
    name = "write_scorer",
    srcs = ["write_scorer.cc"],
    deps = [
        ":swish",
        "@polyloom//:api",
    ],
)

genrule(
    name = "scorer_graph",
    outs = ["scorer.sdfg.json"],
    cmd = "$(location :write_scorer) >$@",
    tools = [":write_scorer"],
)
