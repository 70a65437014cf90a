# What the targets share: the C interface of a library, and routines in C files.

load("//tools:embed.bzl", "embed_text")

package(default_visibility = [
    "//benchmarks:__subpackages__",
    "//codegen:__subpackages__",
    "//compiler:__subpackages__",
    "//python:__subpackages__",
    "//tests:__subpackages__",
])

RUNTIME = {
    "arguments": "kArgumentsC",
    "entry_points": "kEntryPointsC",
    "inspections": "kInspectionsC",
    "sizes": "kSizesC",
    "spans": "kSpansC",
    "states": "kStatesC",
    "system": "kSystemC",
}

cc_library(
    name = "library",
    srcs = [
        "call_checks.cc",
        "execute.cc",
        "faults.cc",
        "header.cc",
        "header.h",
        "kernel_text.cc",
        "routine.cc",
        "runtime/checksum.h",
        "signature.cc",
        "source.cc",
        "weights.cc",
    ],
    hdrs = [
        "call_checks.h",
        "execute.h",
        "faults.h",
        "kernel_text.h",
        "routine.h",
        "signature.h",
        "source.h",
        "weights.h",
    ],
    implementation_deps = [
        ":abi_h",
        ":checksum_h",
        ":digest",
        ":side_files",
        "//sdfg/support:status",
        "//sdfg/validate:measured_sizes",
        "//sdfg/validate:symbol_sources",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@nlohmann_json//:json",
    ] + [":%s_c" % file for file in RUNTIME],
    deps = [
        "//codegen/c",
        "//sdfg",
        "//sdfg:call_contract",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "digest",
    srcs = ["digest.cc"],
    hdrs = ["digest.h"],
    implementation_deps = [
        "@abseil-cpp//absl/strings",
        "@llvm-project//llvm:TargetParser",
    ],
)

cc_library(
    name = "side_files",
    hdrs = ["side_files.h"],
)

cc_library(
    name = "abi",
    hdrs = ["abi.h"],
)

embed_text(
    name = "abi_h",
    src = "abi.h",
    constant = "kAbiH",
)

embed_text(
    name = "checksum_h",
    src = "runtime/checksum.h",
    constant = "kChecksumH",
)

[
    embed_text(
        name = file + "_c",
        src = "runtime/%s.c" % file,
        constant = constant,
    )
    for file, constant in RUNTIME.items()
]
