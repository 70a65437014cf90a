# The public C++ interface, which other workspaces get as @polyloom//:api.

cc_library(
    name = "api",
    srcs = ["api.cc"],
    hdrs = ["api.h"],
    implementation_deps = [":boundary"],
    include_prefix = "polyloom",
    strip_include_prefix = ".",
    visibility = ["//:__pkg__"],
    deps = [":abi"],
)

cc_library(
    name = "abi",
    hdrs = ["//codegen/library:abi.h"],
    include_prefix = "polyloom",
    strip_include_prefix = "/codegen/library",
)

cc_library(
    name = "boundary",
    srcs = [
        "boundary.cc",
        "objects.cc",
        "objects.h",
    ],
    hdrs = ["boundary.h"],
    implementation_deps = [
        "//compiler:check",
        "//compiler:compile",
        "//compiler:import",
        "//compiler:program",
        "//sdfg",
        "//sdfg/builder",
        "//sdfg/io:json",
        "//sdfg/io:text",
        "//sdfg/ops",
        "//sdfg/support:float_environment",
        "//sdfg/support:status",
        "//sdfg/validate",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/functional:overload",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
    include_prefix = "polyloom",
    strip_include_prefix = ".",
    deps = [":abi"],
    alwayslink = True,
)

cc_binary(
    name = "libpolyloom_api.so",
    additional_linker_inputs = ["exports.lds"],
    linkopts = [
        "-lgcc",  # As for //compiler.
        "-Wl,--no-undefined",
        "-Wl,-soname,libpolyloom_api.so",
        "-Wl,--version-script=$(location exports.lds)",
    ],
    linkshared = True,
    visibility = ["//compiler/bundle:__pkg__"],
    deps = [":boundary"],
)

# What the user's own toolchain compiles.
filegroup(
    name = "user_side",
    srcs = [
        "api.cc",
        "api.h",
        "boundary.h",
        "//codegen/library:abi.h",
    ],
    visibility = ["//compiler/bundle:__pkg__"],
)

cc_test(
    name = "api_test",
    size = "small",
    srcs = ["api_test.cc"],
    deps = [
        ":api",
        "@googletest//:gtest_main",
    ],
)
