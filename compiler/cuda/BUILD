# NVIDIA's driver and compiler, which are loaded only when they are asked for.

cc_library(
    name = "cuda",
    srcs = [
        "api.h",
        "find_library.cc",
        "gpu.cc",
        "nvrtc.cc",
    ],
    hdrs = [
        "find_library.h",
        "gpu.h",
        "nvrtc.h",
    ],
    implementation_deps = [
        "//sdfg/support:status",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
    ],
    visibility = [
        "//benchmarks:__subpackages__",
        "//compiler:__subpackages__",
        "//python:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//codegen/cuda",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "vendor",
    srcs = ["vendor.cc"],
    hdrs = ["vendor.h"],
    implementation_deps = [":cuda"],
    visibility = ["//compiler:__subpackages__"],
    deps = ["//passes/gpu:vendor_calls"],
)
