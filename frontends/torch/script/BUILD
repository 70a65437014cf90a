cc_library(
    name = "script",
    srcs = ["translate_script.cc"],
    hdrs = ["translate_script.h"],
    visibility = ["//python:__subpackages__"],
    deps = [
        "//frontends/torch/aten",
        "//frontends/torch/aten:graph",
        "//sdfg/support:status",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
    ],
)
