# The `polyloom` command, whose binary is //compiler.

load("//tools:embed.bzl", "embed_text")
load("//tools:python.bzl", "python_test")

cc_library(
    name = "main",
    srcs = ["main.cc"],
    visibility = ["//compiler:__pkg__"],
    deps = [
        ":commands",
        ":version",
        "//compiler:interruption",
        "//compiler/cc",
        "//compiler/cuda",
        "//compiler/native:host_cpu",
        "//compiler/tune:recipes",
        "//sdfg/support:status",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@cli11",
    ],
)

genrule(
    name = "read_version",
    srcs = ["//:pyproject.toml"],
    outs = ["version.txt"],
    cmd = "grep '^version = ' $< | cut -d'\"' -f2 | tr -d '\\n' >$@",
)

embed_text(
    name = "version",
    src = "version.txt",
    constant = "kVersion",
)

cc_library(
    name = "npy",
    srcs = ["npy.cc"],
    hdrs = ["npy.h"],
    implementation_deps = [
        "//sdfg/support:status",
        "//sdfg/symbolic",
        "@abseil-cpp//absl/strings",
        "@libzip",
    ],
    visibility = ["//tests/fuzz/readers:__pkg__"],
    deps = [
        "//sdfg",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "commands",
    srcs = [
        "c_commands.cc",
        "c_commands.h",
        "commands.cc",
        "explain_command.cc",
        "inputs.cc",
        "inputs.h",
        "profile_command.cc",
        "progress.cc",
        "progress_bar.cc",
        "progress_bar.h",
        "tune_command.cc",
        "workloads.cc",
        "workloads.h",
    ],
    hdrs = [
        "commands.h",
        "progress.h",
    ],
    implementation_deps = [
        ":npy",
        "//codegen/library:side_files",
        "//compiler:c_source",
        "//compiler:check",
        "//compiler:files",
        "//compiler:library_files",
        "//compiler/cache",
        "//compiler/cc",
        "//compiler/device:referee",
        "//compiler/explain",
        "//compiler/explain:html",
        "//compiler/profile",
        "//compiler/profile:clock",
        "//compiler/profile:cut_out",
        "//compiler/profile:instrumented",
        "//compiler/tune:checked_variants",
        "//compiler/tune:recipes",
        "//compiler/tune:search",
        "//sdfg",
        "//sdfg/interpreter:random_inputs",
        "//sdfg/io:dot",
        "//sdfg/io:json",
        "//sdfg/io:text",
        "//sdfg/support:status",
        "//sdfg/symbolic",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/strings:str_format",
        "@abseil-cpp//absl/types:span",
        "@nlohmann_json//:json",
    ],
    deps = [
        "//compiler:compile",
        "//compiler:import",
        "//compiler:program",
        "//frontends/c/syntax:language",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

python_test(
    name = "command_line_test",
    size = "medium",
    srcs = ["command_line_test.py"],
    data = ["//compiler"],
    deps = ["//tools:runfiles"],
)

python_test(
    name = "cuda_target_test",
    size = "medium",
    srcs = ["cuda_target_test.py"],
    data = ["//compiler"],
    deps = [
        "//tests/cuda/emulator:testing",
        "//tools:runfiles",
    ],
)

python_test(
    name = "tuning_test",
    size = "medium",
    srcs = ["tuning_test.py"],
    data = ["//compiler"],
    deps = ["//tools:runfiles"],
)

python_test(
    name = "limits_test",
    size = "small",
    srcs = ["limits_test.py"],
    data = [
        "//compiler",
        "//tests/formats:sample.sdfg.json",
    ],
    deps = [
        "//tools:capped",
        "//tools:runfiles",
    ],
)

python_test(
    name = "faults_test",
    size = "medium",
    srcs = ["faults_test.py"],
    data = [
        "//compiler",
        "//tests/formats:recipes.json",
        "//tests/formats:sample.sdfg.json",
    ],
    deps = [
        "//tests/cuda/emulator:testing",
        "//tools:runfiles",
    ],
)

python_test(
    name = "outputs_test",
    size = "medium",
    srcs = ["outputs_test.py"],
    data = [
        "//compiler",
        "//tests/formats:recipes.json",
        "//tests/formats:sample.sdfg.json",
        "//tests/formats:sample.weights.safetensors",
    ],
    deps = ["//tools:runfiles"],
)
