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
    name = "common",
    srcs = [
        "arguments.py",
        "timing.py",
    ],
    visibility = [":__subpackages__"],
)

python_library(
    name = "plots",
    srcs = ["plots.py"],
    data = ["@polyloom_plots_environment//:prefix.txt"],
    visibility = [":__subpackages__"],
    deps = ["//tools:runfiles"],
)

python_library(
    name = "harness",
    srcs = [
        "measure.py",
        "quantizing.py",
        "workloads.py",
    ],
    data = ["//compiler"],
    visibility = [
        ":__subpackages__",
        "//examples:__subpackages__",
    ],
    deps = [
        ":common",
        "//python",
        "//tools:runfiles",
    ],
)

python_binary(
    name = "versus_peers",
    srcs = ["versus_peers.py"],
    deps = [
        ":plots",
        "//benchmarks/peers",
    ],
)

python_binary(
    name = "onnx_models",
    srcs = ["onnx_models.py"],
    deps = ["//benchmarks/peers"],
)

python_binary(
    name = "dynamic_shapes",
    srcs = ["dynamic_shapes.py"],
    deps = [":harness"],
)

python_binary(
    name = "torch_compile",
    srcs = ["torch_compile.py"],
    deps = ["//benchmarks/peers"],
)

python_binary(
    name = "language_models",
    srcs = ["language_models.py"],
    deps = [
        ":common",
        "//python",
    ],
)

python_binary(
    name = "tasks",
    srcs = ["tasks.py"],
    deps = ["//benchmarks/peers"],
)

python_binary(
    name = "sweep",
    srcs = ["sweep.py"],
    deps = ["//benchmarks/sweeping"],
)

python_binary(
    name = "growth",
    srcs = ["growth.py"],
    data = ["//compiler"],
    deps = ["//tools:runfiles"],
)

python_binary(
    name = "record",
    srcs = ["record.py"],
    data = [":kernels"],
    deps = [
        ":sweep",
        ":versus_peers",
        "//benchmarks/nests:compare",
    ],
)

python_binary(
    name = "compare",
    srcs = ["compare.py"],
    deps = [
        ":common",
        "//benchmarks/history",
    ],
)

python_test(
    name = "measure_test",
    size = "small",
    srcs = ["measure_test.py"],
    deps = [":harness"],
)

python_test(
    name = "compare_test",
    size = "small",
    srcs = ["compare_test.py"],
    deps = [":compare"],
)

python_binary(
    name = "dashboard",
    srcs = ["dashboard.py"],
    visibility = ["//tests/formats:__pkg__"],
    deps = [
        ":common",
        "//benchmarks/site",
    ],
)

python_test(
    name = "dashboard_test",
    size = "medium",
    srcs = ["dashboard_test.py"],
    deps = [
        ":dashboard",
        "//tools/browser",
    ],
)

python_test(
    name = "versus_peers_test",
    size = "large",
    srcs = ["versus_peers_test.py"],
    deps = [":versus_peers"],
)

python_test(
    name = "sweep_test",
    size = "medium",
    srcs = ["sweep_test.py"],
    deps = [":sweep"],
)

python_test(
    name = "record_test",
    size = "large",
    srcs = ["record_test.py"],
    deps = [
        ":compare",
        ":dashboard",
        ":record",
    ],
)
