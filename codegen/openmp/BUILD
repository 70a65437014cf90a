load("//tools:embed.bzl", "embed_text")

RUNTIME = {
    "contraction": "kContractionC",
    "cpu": "kCpuC",
    "flags": "kFlagsC",
    "launch": "kLaunchC",
    "model": "kModelC",
    "probe": "kProbeC",
    "team": "kTeamC",
    "thread": "kThreadC",
    "tiles": "kTilesC",
}

cc_library(
    name = "openmp",
    srcs = [
        "generate.cc",
        "graph.cc",
        "graph.h",
        "kernel.cc",
        "splice.cc",
        "team.cc",
        "tiles.cc",
        "tiles.h",
        "units.cc",
    ],
    hdrs = [
        "generate.h",
        "kernel.h",
        "probe.h",
        "splice.h",
        "team.h",
        "units.h",
    ],
    implementation_deps = [
        "//sdfg:work",
        "//sdfg/support:status",
        "@abseil-cpp//absl/container:btree",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/strings",
    ] + [":%s_c" % file for file in RUNTIME],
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
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

[
    embed_text(
        name = file + "_c",
        src = "runtime/%s.c" % file,
        constant = constant,
    )
    for file, constant in RUNTIME.items()
]

cc_test(
    name = "units_test",
    size = "small",
    srcs = ["units_test.cc"],
    deps = [
        ":openmp",
        "//codegen/library",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)
