# The folder that tests the CUDA target on a machine with a GPU.

load("//tools:python.bzl", "python_binary", "python_library", "python_test")

python_binary(
    name = "gpu",
    testonly = True,
    srcs = ["write_folder.py"],
    data = ["jacobi.c"],
    deps = [
        ":runner",
        "//benchmarks/nests:suite",
        "//frontends/torch:testing",
        "//tests/cuda:cases",
        "//tools:runfiles",
    ],
)

# What goes into the folder. It may import nothing else but PyTorch.
python_library(
    name = "runner",
    srcs = [
        "device.py",
        "habits.py",
        "jobs.py",
        "models.py",
        "run.py",
        "timer.py",
        "toolkit.py",
        "weights.py",
        "workloads.py",
    ],
    visibility = ["//tests/cuda:__pkg__"],
)

python_test(
    name = "folder_test",
    size = "medium",
    srcs = ["folder_test.py"],
    deps = [
        ":gpu",
        "//tests/cuda:toolkit",
    ],
)
