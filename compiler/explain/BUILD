# What became of each line of the source, and why: `polyloom explain`.

load("//tools:embed.bzl", "embed_text")
load("//tools:python.bzl", "python_test")

package(default_visibility = ["//compiler:__subpackages__"])

cc_library(
    name = "explain",
    srcs = [
        "achievements.cc",
        "achievements.h",
        "explain.cc",
        "explanation.cc",
        "fusion.cc",
        "fusion.h",
        "layers.cc",
        "layers.h",
        "obstacles.cc",
        "obstacles.h",
        "placement.cc",
        "sites.cc",
        "sites.h",
        "source_files.cc",
        "statements.cc",
        "statements.h",
        "subject.cc",
        "subject.h",
        "text.cc",
        "trace.cc",
    ],
    hdrs = [
        "explain.h",
        "explanation.h",
        "placement.h",
        "source_files.h",
        "text.h",
        "trace.h",
    ],
    implementation_deps = [
        "//compiler:files",
        "//frontends/c",
        "//passes:float_mode",
        "//passes/analysis",
        "//passes/graph",
        "//passes/loops",
        "//passes/polyhedral",
        "//sdfg/support:status",
        "//targets:cpu",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/strings:str_format",
    ],
    deps = [
        "//compiler:c_source",
        "//compiler:compile",
        "//passes:remarks",
        "//sdfg",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "html",
    srcs = [
        "generated_code.cc",
        "generated_code.h",
        "html.cc",
    ],
    hdrs = ["html.h"],
    implementation_deps = [
        ":page_css",
        ":page_html",
        ":page_js",
        "//codegen/library",
        "//sdfg",
        "//sdfg/io:text",
        "@abseil-cpp//absl/strings",
        "@nlohmann_json//:json",
    ],
    deps = [
        ":explain",
        "//compiler/profile",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

[
    embed_text(
        name = "page_" + kind,
        src = "page." + kind,
        constant = "kPage" + kind.capitalize(),
    )
    for kind in [
        "css",
        "html",
        "js",
    ]
]

cc_test(
    name = "explain_test",
    size = "small",
    srcs = ["explain_test.cc"],
    deps = [
        ":explain",
        "//compiler:compile",
        "//sdfg/io:text_parser",
        "//sdfg/support:testing",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

python_test(
    name = "c_files_test",
    size = "small",
    srcs = ["c_files_test.py"],
    data = [
        "testdata/nests.c",
        "//compiler",
    ],
    deps = ["//tools:runfiles"],
)

python_test(
    name = "page_test",
    size = "medium",
    srcs = ["page_test.py"],
    data = ["//compiler"],
    deps = [
        "//tools:runfiles",
        "//tools/browser",
    ],
)
