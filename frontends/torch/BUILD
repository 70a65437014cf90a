cc_library(
    name = "torch",
    srcs = ["import_pt2.cc"],
    hdrs = ["import_pt2.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//frontends/torch/aten",
        "//frontends/torch/pt2",
        "//sdfg",
        "//sdfg/support:status",
        "@abseil-cpp//absl/status:statusor",
    ],
)
