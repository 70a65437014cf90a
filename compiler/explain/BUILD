# What became of each line of the source, and why: `polyloom explain`.

load("//tools:embed.bzl", "embed_text")

package(default_visibility = [
    "//compiler:__subpackages__",
    "//tests/explain:__pkg__",
])

cc_library(
    name = "explain",
    srcs = [
        "explain.cc",
        "explanation.cc",
        "sites.cc",
        "sites.h",
        "source_files.cc",
        "text.cc",
    ],
    hdrs = [
        "explain.h",
        "explanation.h",
        "source_files.h",
        "text.h",
    ],
    implementation_deps = [
        "//compiler:files",
        "//compiler:layer_names",
        "//frontends/c",
        "//frontends/c/syntax:language",
        "//passes:append",
        "//passes/analysis",
        "//sdfg/support:status",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/strings:str_format",
    ],
    deps = [
        "//compiler:c_source",
        "//compiler:compile",
        "//passes:remarks",
        "//sdfg",
        "@abseil-cpp//absl/container:flat_hash_map",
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
