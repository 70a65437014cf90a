load("//tools:python.bzl", "python_binary", "python_library", "python_test")

cc_library(
    name = "time_program",
    hdrs = ["time_program.h"],
    deps = [
        "//compiler:program",
        "@abseil-cpp//absl/log:check",
        "@abseil-cpp//absl/status:statusor",
        "@google_benchmark//:benchmark",
    ],
)

cc_binary(
    name = "kernels",
    srcs = ["kernels_benchmark.cc"],
    deps = [
        ":time_program",
        "//sdfg/builder",
        "//sdfg/interpreter:random_inputs",
        "//sdfg/ops",
        "@google_benchmark//:benchmark_main",
    ],
)

cc_binary(
    name = "models",
    srcs = ["models_benchmark.cc"],
    deps = [
        ":time_program",
        "//compiler:import",
        "//sdfg/support:status",
        "@google_benchmark//:benchmark",
    ],
)

python_library(
    name = "harness",
    srcs = [
        "command.py",
        "measure.py",
        "workloads.py",
    ],
    data = ["//compiler"],
    visibility = ["//examples:__pkg__"],
    deps = [
        "//python",
        "//tools:runfiles",
    ],
)

python_binary(
    name = "versus_pytorch",
    srcs = ["versus_pytorch.py"],
    deps = [":harness"],
)

python_binary(
    name = "dynamic_shapes",
    srcs = ["dynamic_shapes.py"],
    deps = [":harness"],
)

python_test(
    name = "measure_test",
    size = "small",
    srcs = ["measure_test.py"],
    deps = [":harness"],
)
