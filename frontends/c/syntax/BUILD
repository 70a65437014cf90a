# From a C or C++ file to plain data. Only this package sees Clang.

package(default_visibility = [
    "//compiler:__subpackages__",
    "//frontends/c:__subpackages__",
])

cc_library(
    name = "syntax",
    hdrs = [
        "syntax.h",
        "walk.h",
    ],
    deps = [
        ":language",
        "//sdfg",
    ],
)

cc_library(
    name = "language",
    hdrs = ["language.h"],
)

cc_library(
    name = "parse",
    srcs = [
        "parse.cc",
        # Nothing refers to it, so --as-needed keeps it from being loaded at
        # start-up. Listed here, it is in each program's runfiles and run path.
        ":libpolyloom_clang.so",
    ],
    hdrs = ["parse.h"],
    deps = [
        ":syntax",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_binary(
    name = "libpolyloom_clang.so",
    srcs = [
        "clang_plugin.cc",
        "convert.cc",
        "convert.h",
        "convert_assignment.cc",
        "convert_call.cc",
        "convert_complex.cc",
        "convert_expression.cc",
        "convert_expression.h",
        "convert_library.cc",
        "convert_variable.cc",
        "directives.cc",
        "directives.h",
        "doubts.cc",
        "doubts.h",
        "functions.cc",
        "functions.h",
        "hidden_loops.cc",
        "hidden_loops.h",
        "openmp.cc",
        "openmp.h",
        "parse.h",
        "standard_types.cc",
        "standard_types.h",
    ],
    additional_linker_inputs = ["clang_plugin.lds"],
    linkopts = [
        "-Wl,--no-undefined",
        "-Wl,--version-script=$(location clang_plugin.lds)",
    ],
    linkshared = True,
    visibility = ["//visibility:private"],
    deps = [
        ":syntax",
        "//sdfg/support:status",
        "@abseil-cpp//absl/cleanup",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@llvm-project//clang",
        "@llvm-project//llvm",
    ],
)

# A bundle links these with a static LLVM.
filegroup(
    name = "plugin_objects",
    srcs = [":libpolyloom_clang.so"],
    output_group = "compilation_outputs",
    visibility = ["//compiler/bundle:__pkg__"],
)
