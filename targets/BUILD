package(default_visibility = [
    "//benchmarks:__subpackages__",
    "//compiler:__subpackages__",
    "//passes:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "cpu",
    hdrs = ["cpu.h"],
    deps = ["//sdfg"],
)

cc_library(
    name = "gpu",
    srcs = ["gpu.cc"],
    hdrs = ["gpu.h"],
)
