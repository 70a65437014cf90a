# From C source to a loaded library, without a compiler on the machine.

load("//tools:embed.bzl", "embed_text")

USERS = [
    "//benchmarks:__subpackages__",
    "//compiler:__subpackages__",
    "//python:__subpackages__",
    "//tests:__subpackages__",
]

cc_library(
    name = "build_library",
    srcs = ["build_library.cc"],
    hdrs = ["build_library.h"],
    implementation_deps = [
        ":glibc_stubs",
        ":llvm_tools",
        "//compiler:interruption",
        "//sdfg/support:cancellation",
        "//sdfg/support:status",
        "@abseil-cpp//absl/algorithm:container",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
    ],
    visibility = USERS,
    deps = [
        ":host_cpu",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "host_cpu",
    srcs = ["host_cpu.cc"],
    hdrs = ["host_cpu.h"],
    implementation_deps = [
        "//sdfg/support:status",
        "@abseil-cpp//absl/algorithm:container",
        "@llvm-project//llvm:TargetParser",
    ],
    visibility = USERS,
    deps = [
        ":instruction_set",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "instruction_set",
    hdrs = ["instruction_set.h"],
)

cc_library(
    name = "glibc_stubs",
    srcs = ["glibc_stubs.cc"],
    hdrs = ["glibc_stubs.h"],
    deps = [
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "shared_library",
    srcs = ["shared_library.cc"],
    hdrs = ["shared_library.h"],
    visibility = USERS,
    deps = [
        ":instruction_set",
        ":memory_file",
        "//sdfg/support:status",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        # The libraries of release 0a5ec5b need it.
        "@libgomp",
    ],
)

cc_library(
    name = "llvm_tools",
    srcs = [
        "llvm_tools.cc",
        # Nothing refers to it, so --as-needed keeps it from being loaded at
        # start-up. Listed here, it is in each program's runfiles and run path.
        ":libpolyloom_llvm.so",
    ],
    hdrs = ["llvm_tools.h"],
    deps = [
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_binary(
    name = "libpolyloom_llvm.so",
    srcs = [
        "llvm_plugin.cc",
        "llvm_tools.h",
    ],
    additional_linker_inputs = ["llvm_plugin.lds"],
    linkopts = [
        "-Wl,--no-undefined",
        "-Wl,--version-script=$(location llvm_plugin.lds)",
    ],
    linkshared = True,
    visibility = ["//compiler/cache:__pkg__"],
    deps = [
        ":compile_object",
        ":link_library",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

# A bundle links these with a static LLVM.
filegroup(
    name = "plugin_objects",
    srcs = [
        ":compile_object",
        ":libpolyloom_llvm.so",
        ":link_library",
        ":memory_file",
    ],
    output_group = "compilation_outputs",
    visibility = ["//compiler/bundle:__pkg__"],
)

cc_library(
    name = "compile_object",
    srcs = ["compile_object.cc"],
    hdrs = ["compile_object.h"],
    implementation_deps = [
        ":stdbool_h",
        ":stddef_h",
        ":stdint_h",
        "//sdfg/support:status",
        "@abseil-cpp//absl/base",
        "@llvm-project//clang",
        "@llvm-project//llvm",
    ],
    deps = [
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "link_library",
    srcs = ["link_library.cc"],
    hdrs = ["link_library.h"],
    implementation_deps = [
        ":memory_file",
        "//sdfg/support:status",
        "@abseil-cpp//absl/base",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
        "@llvm-project//lld",
        "@llvm-project//llvm",
    ],
    deps = [
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "memory_file",
    srcs = ["memory_file.cc"],
    hdrs = ["memory_file.h"],
    deps = [
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
    ],
)

[
    embed_text(
        name = file.replace(".", "_"),
        src = "runtime/" + file,
        constant = constant,
    )
    for file, constant in {
        "stdbool.h": "kStdboolH",
        "stddef.h": "kStddefH",
        "stdint.h": "kStdintH",
    }.items()
]

cc_test(
    name = "build_library_test",
    size = "small",
    srcs = ["build_library_test.cc"],
    deps = [
        ":build_library",
        ":shared_library",
        "//sdfg/support:status",
        "//sdfg/support:testing",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_test(
    name = "host_cpu_test",
    size = "small",
    srcs = ["host_cpu_test.cc"],
    deps = [
        ":host_cpu",
        "//sdfg/support:testing",
        "@abseil-cpp//absl/algorithm:container",
        "@googletest//:gtest_main",
    ],
)

cc_binary(
    name = "libcounter.so",
    testonly = True,
    srcs = ["testdata/counter.c"],
    linkshared = True,
)

cc_test(
    name = "shared_library_test",
    size = "small",
    srcs = ["shared_library_test.cc"],
    data = [":libcounter.so"],
    deps = [
        ":shared_library",
        "//sdfg/support:testing",
        "@googletest//:gtest_main",
    ],
)
