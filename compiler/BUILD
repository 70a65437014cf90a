package(default_visibility = [
    "//benchmarks:__subpackages__",
    "//compiler:__subpackages__",
    "//python:__subpackages__",
    "//tests:__subpackages__",
])

cc_binary(
    name = "compiler",
    # Arithmetic on halves, which the libgcc_s of a wheel's user may lack.
    linkopts = ["-lgcc"],
    visibility = ["//:__subpackages__"],
    deps = ["//compiler/cli:main"],
)

cc_library(
    name = "import",
    srcs = ["import.cc"],
    hdrs = ["import.h"],
    implementation_deps = [
        ":files",
        "//frontends/onnx",
        "//frontends/torch",
        "//sdfg/io:json",
        "//sdfg/support:status",
        "//sdfg/validate",
        "@abseil-cpp//absl/strings",
    ],
    deps = [
        "//frontends/onnx:options",
        "//sdfg",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "compile",
    srcs = [
        "compile.cc",
        "cpu_target.cc",
    ],
    hdrs = [
        "compile.h",
        "cpu_target.h",
    ],
    implementation_deps = [
        ":native_evaluator",
        ":pipeline",
        "//codegen/openmp",
        "//compiler/cuda:vendor",
        "//compiler/native:build_library",
        "//passes/gpu",
        "//sdfg/support:status",
        "//sdfg/validate",
    ],
    deps = [
        "//codegen/cuda",
        "//codegen/library",
        "//compiler/cuda",
        "//compiler/native:host_cpu",
        "//passes:choices",
        "//passes:float_mode",
        "//passes:narrowing",
        "//passes:remarks",
        "//sdfg",
        "//targets:cpu",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "native_evaluator",
    srcs = ["native_evaluator.cc"],
    hdrs = ["native_evaluator.h"],
    implementation_deps = [
        "//codegen/c:plain_function",
        "//compiler/native:build_library",
        "//compiler/native:shared_library",
        "//passes/analysis",
        "//sdfg/support:status",
    ],
    deps = [
        "//passes/graph:evaluator",
        "//sdfg",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_test(
    name = "native_evaluator_test",
    size = "small",
    srcs = ["native_evaluator_test.cc"],
    deps = [
        ":native_evaluator",
        "//passes/graph",
        "//sdfg/io:text_parser",
        "//sdfg/support:testing",
        "@abseil-cpp//absl/strings",
        "@googletest//:gtest_main",
    ],
)

cc_library(
    name = "c_source",
    srcs = [
        "c_gain.cc",
        "c_gain.h",
        "c_source.cc",
    ],
    hdrs = ["c_source.h"],
    implementation_deps = [
        ":files",
        "//codegen/cuda",
        "//codegen/openmp",
        "//compiler/cuda",
        "//compiler/native:host_cpu",
        "//frontends/c",
        "//frontends/c/syntax:parse",
        "//passes/analysis",
        "//passes/gpu",
        "//sdfg/support:status",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/strings",
    ],
    deps = [
        ":compile",
        "//frontends/c/syntax",
        "//sdfg",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "program",
    srcs = [
        "program.cc",
        "usable_inputs.cc",
    ],
    hdrs = [
        "program.h",
        "usable_inputs.h",
    ],
    implementation_deps = [
        ":files",
        ":mapped_file",
        "//compiler/cuda",
        "//sdfg/interpreter:random_inputs",
        "//sdfg/support:status",
        "//sdfg/symbolic",
        "//sdfg/validate:symbol_sources",
        "@abseil-cpp//absl/container:inlined_vector",
        "@abseil-cpp//absl/strings",
    ],
    deps = [
        ":compile",
        "//codegen/library:abi",
        "//compiler/native:shared_library",
        "//sdfg",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "mapped_file",
    srcs = ["mapped_file.cc"],
    hdrs = ["mapped_file.h"],
    implementation_deps = ["//sdfg/support:status"],
    deps = [
        ":files",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "shelved_graph",
    srcs = ["shelved_graph.cc"],
    hdrs = ["shelved_graph.h"],
    implementation_deps = [
        "//sdfg/support:cancellation",
        "//sdfg/support:status",
    ],
    deps = [
        ":mapped_file",
        "//sdfg",
        "@abseil-cpp//absl/status:statusor",
    ],
)

cc_library(
    name = "library_files",
    srcs = ["library_files.cc"],
    hdrs = ["library_files.h"],
    implementation_deps = [
        ":files",
        "//codegen/library:side_files",
        "//sdfg/support:status",
    ],
    deps = [
        ":compile",
        ":mapped_file",
        ":program",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "check",
    srcs = ["check.cc"],
    hdrs = ["check.h"],
    implementation_deps = [
        ":native_evaluator",
        "//passes/graph",
        "//passes/graph:narrow_layers",
        "//sdfg/interpreter",
        "//sdfg/ops",
        "//sdfg/support:status",
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/functional:function_ref",
        "@abseil-cpp//absl/strings",
    ],
    deps = [
        ":compile",
        ":program",
        "//sdfg",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_test(
    name = "check_test",
    size = "small",
    srcs = ["check_test.cc"],
    deps = [
        ":check",
        ":program",
        "//sdfg/interpreter",
        "//sdfg/interpreter:random_inputs",
        "//sdfg/io:text_parser",
        "//sdfg/support:testing",
        "@googletest//:gtest_main",
    ],
)

cc_library(
    name = "files",
    srcs = [
        "file_lock.cc",
        "files.cc",
    ],
    hdrs = [
        "descriptor.h",
        "file_lock.h",
        "files.h",
    ],
    deps = [
        ":interruption",
        "//sdfg/support:status",
        "@abseil-cpp//absl/status",
        "@abseil-cpp//absl/status:statusor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "layer_names",
    srcs = ["layer_names.cc"],
    hdrs = ["layer_names.h"],
    deps = [
        "//sdfg",
        "@abseil-cpp//absl/container:flat_hash_set",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
    ],
)

cc_library(
    name = "interruption",
    srcs = ["interruption.cc"],
    hdrs = ["interruption.h"],
)

cc_library(
    name = "pipeline",
    srcs = ["pipeline.cc"],
    hdrs = ["pipeline.h"],
    implementation_deps = [
        "//passes/algorithms:attention",
        "//passes/algorithms:winograd",
        "//passes/contraction",
        "//passes/cpu",
        "//passes/fusion",
        "//passes/gpu",
        "//passes/gpu:weights",
        "//passes/graph",
        "//passes/graph:narrow_layers",
        "//passes/graph:recognize",
        "//passes/loops",
        "//passes/memory",
        "//passes/transforms",
        "//sdfg/ops",
        "//sdfg/support:cancellation",
        "//sdfg/support:status",
        "//sdfg/validate",
    ],
    deps = [
        "//passes:choices",
        "//passes:float_mode",
        "//passes:narrowing",
        "//passes:remarks",
        "//passes/gpu:vendor_calls",
        "//passes/graph:evaluator",
        "//sdfg",
        "//targets:cpu",
        "//targets:gpu",
        "@abseil-cpp//absl/status:statusor",
    ],
)
