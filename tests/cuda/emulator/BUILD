# Stand-ins for NVIDIA's libraries, which run generated code on the CPU.

load("@polyloom_environments//:prefixes.bzl", "BUILD_PREFIX")
load("//tools:embed.bzl", "embed_text")
load("//tools:python.bzl", "python_library", "python_test")

package(
    default_testonly = True,
    default_visibility = ["//:__subpackages__"],
)

STAND_INS = {
    "libcublasLt.so.13": [
        "cublaslt.cc",
        "vendor.h",
    ],
    "libcudart.so.13": [
        "cudart.cc",
        "driver.h",
    ],
    "libcudnn.so.9": [
        "cudnn.cc",
        "vendor.h",
    ],
    "libcuda.so.1": glob(["driver*"]),
    "libnvrtc.so.13": [
        "nvrtc.cc",
        "sabotage.cc",
        "sabotage.h",
    ],
}

filegroup(
    name = "emulator",
    srcs = STAND_INS.keys() + ["libpolyloom_emulator.so"],
)

python_library(
    name = "testing",
    srcs = ["testing.py"],
    data = [":emulator"],
    deps = ["//tools:runfiles"],
)

python_test(
    name = "emulator_test",
    size = "small",
    srcs = ["emulator_test.py"],
    deps = [":testing"],
)

[
    cc_binary(
        name = name,
        srcs = sources + ["libpolyloom_emulator.so"],
        linkopts = [
            "-Wl,--no-undefined",
            "-Wl,-rpath,$$ORIGIN",
            "-Wl,-soname," + name,
        ],
        linkshared = True,
        deps = [
            ":headers",
            "//codegen/library:digest",
        ],
    )
    for name, sources in STAND_INS.items()
]

# The one device behind all the stand-ins. It outlives a caller's dlclose.
cc_binary(
    name = "libpolyloom_emulator.so",
    srcs = [
        "api.cc",
        "async_copies.cc",
        "async_products.cc",
        "check_access.cc",
        "check_access.h",
        "fiber.cc",
        "fiber.h",
        "grid.cc",
        "memory.cc",
        "module.cc",
        "stream.cc",
    ],
    linkopts = [
        "-Wl,--no-undefined",
        "-Wl,-Bsymbolic",
        "-Wl,-soname,libpolyloom_emulator.so",
        "-Wl,-z,nodelete",
        # For the kernels.
        "-Wl,--no-as-needed,-lm",
    ],
    linkshared = True,
    local_defines = ['POLYLOOM_CLANG=\\"%s/bin/clang++\\"' % BUILD_PREFIX],
    deps = [
        ":device_inc",
        ":headers",
        ":instructions_inc",
        ":kernel_h",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/log:check",
    ],
)

cc_library(
    name = "headers",
    hdrs = [
        "api.h",
        "async.h",
        "grid.h",
        "kernel.h",
        "memory.h",
        "module.h",
        "stream.h",
    ],
    visibility = ["//visibility:private"],
    deps = [
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@polyloom_cuda_environment//:headers",
    ],
)

embed_text(
    name = "device_inc",
    src = "device.inc",
    constant = "kDeviceInc",
)

embed_text(
    name = "instructions_inc",
    src = "instructions.inc",
    constant = "kInstructionsInc",
)

embed_text(
    name = "kernel_h",
    src = "kernel.h",
    constant = "kKernelH",
)
