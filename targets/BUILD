package(default_visibility = [
    "//benchmarks:__subpackages__",
    "//passes:schedules",
    "//passes/analysis:__pkg__",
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
    visibility = [
        "//benchmarks:__subpackages__",
        "//codegen/cuda:__pkg__",
        "//passes:schedules",
    ],
    deps = ["//sdfg/symbolic"],
)

cc_library(
    name = "instructions",
    srcs = ["instructions.cc"],
    hdrs = ["instructions.h"],
    deps = [
        ":cpu",
        "//sdfg",
    ],
)
