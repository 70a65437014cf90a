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
)

cc_library(
    name = "gpu_instructions",
    srcs = [
        "gpu_instructions.cc",
        "tensor_map.cc",
    ],
    hdrs = [
        "gpu_instructions.h",
        "tensor_map.h",
    ],
    visibility = [
        "//codegen/cuda:__pkg__",
        "//passes:schedules",
        "//tests:__subpackages__",
    ],
    deps = [
        ":gpu",
        "//sdfg",
        "//sdfg/symbolic",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/types:span",
    ],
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
