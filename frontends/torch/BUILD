load("//tools:python.bzl", "python_binary", "python_library", "python_test")

cc_library(
    name = "torch",
    srcs = ["import_pt2.cc"],
    hdrs = ["import_pt2.h"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//frontends/torch/aten",
        "//frontends/torch/aten:graph",
        "//frontends/torch/pt2",
        "//sdfg",
        "//sdfg/support:status",
        "@abseil-cpp//absl/status:statusor",
    ],
)

python_library(
    name = "testing",
    testonly = True,
    srcs = ["testing.py"],
    data = ["//compiler"],
    visibility = ["//:__subpackages__"],
    deps = [
        "//tools:capped",
        "//tools:runfiles",
    ],
)

python_library(
    name = "conftest",
    testonly = True,
    srcs = ["conftest.py"],
    deps = [":testing"],
)

# One target for several files, since each target imports PyTorch anew.
python_test(
    name = "import_test",
    size = "medium",
    srcs = [
        "aliasing_test.py",
        "dynamic_shapes_test.py",
        "files_test.py",
        "refusal_test.py",
    ],
    data = ["testdata/gated_2_10.pt2"],
    deps = [":conftest"],
)

python_test(
    name = "control_flow_and_state_test",
    size = "medium",
    srcs = [
        "control_flow_test.py",
        "state_test.py",
    ],
    deps = [":conftest"],
)

python_test(
    name = "measured_sizes_test",
    size = "medium",
    srcs = ["measured_sizes_test.py"],
    deps = [":conftest"],
)

python_test(
    name = "operators_test",
    size = "medium",
    srcs = ["operators_test.py"],
    deps = [":conftest"],
)

python_test(
    name = "indexing_and_types_test",
    size = "medium",
    srcs = [
        "indexing_test.py",
        "types_test.py",
    ],
    deps = [":conftest"],
)

[
    python_test(
        name = name,
        size = "medium",
        srcs = [name + ".py"],
        deps = [":conftest"],
    )
    for name in [
        "attention_test",
        "gradients_test",
        "image_layers_test",
        "layers_test",
    ]
]

python_test(
    name = "models_test",
    size = "large",
    srcs = ["models_test.py"],
    deps = [":conftest"],
)

python_binary(
    name = "opinfo",
    srcs = ["opinfo.py"],
    deps = ["//python"],
)

python_test(
    name = "opinfo_test",
    size = "large",
    srcs = ["opinfo_test.py"],
    deps = [":opinfo"],
)

python_binary(
    name = "operator_table",
    testonly = True,
    srcs = ["operator_table.py"],
    data = ["//frontends/torch/aten:print_registry"],
    deps = ["//tools:runfiles"],
)

python_test(
    name = "registry_test",
    size = "small",
    srcs = ["registry_test.py"],
    data = ["//:docs/operators.md"],
    deps = [":operator_table"],
)

# For running the same cases on another target.
python_library(
    name = "test_sources",
    testonly = True,
    srcs = glob(["*_test.py"]),
    visibility = ["//tests/cuda:__pkg__"],
)
