load("//tools:embed.bzl", "embed_text")

RUNTIME = {
    "cublaslt.c": "kCublasltC",
    "cudnn.c": "kCudnnC",
    "device.cuh": "kDeviceCuh",
    "driver.c": "kDriverC",
    "flags.cuh": "kFlagsCuh",
    "gpu.c": "kGpuC",
    "copies.cuh": "kCopiesCuh",
    "tensor_cores.cuh": "kTensorCoresCuh",
    "model.c": "kModelC",
    "recording.c": "kRecordingC",
    "region.c": "kRegionC",
    "vendor.c": "kVendorC",
}

exports_files(
    ["runtime/" + file for file in RUNTIME],
    visibility = ["//tests/cuda:__pkg__"],
)

cc_library(
    name = "cuda",
    srcs = [
        "address.cc",
        "address.h",
        "async_copies.cc",
        "async_copies.h",
        "generate.cc",
        "host.cc",
        "host.h",
        "image.cc",
        "kernel.cc",
        "kernel.h",
        "module.cc",
        "splice.cc",
        "tensor_cores.cc",
        "tensor_cores.h",
        "vendor_call.cc",
        "vendor_call.h",
        "warp.cc",
        "warp.h",
    ],
    hdrs = [
        "generate.h",
        "image.h",
        "module.h",
        "options.h",
        "splice.h",
    ],
    implementation_deps = [
        "//sdfg/ops:dense_forms",
        "//sdfg/support:status",
        "//targets:gpu",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
    ] + [":" + file.replace(".", "_") for file in RUNTIME],
    visibility = [
        "//benchmarks:__subpackages__",
        "//compiler:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//codegen/c",
        "//codegen/library",
        "//sdfg",
        "//sdfg:call_contract",
        "//sdfg:coverage",
        "//sdfg/symbolic",
        "//targets:gpu_instructions",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

[
    embed_text(
        name = file.replace(".", "_"),
        src = "runtime/" + file,
        constant = constant,
        visibility = ["//compiler/device:__pkg__"] if file == "driver.c" else None,
    )
    for file, constant in RUNTIME.items()
]
