# Libraries for CPUs other than this machine's: NEON under QEMU, and AVX-512.

load("//tools:python.bzl", "python_library", "python_test")

package(default_testonly = True)

python_library(
    name = "testing",
    srcs = [
        "cases.py",
        "testing.py",
    ],
    data = [
        "call_library.c",
        "nests.c",
        "//compiler",
    ],
    deps = ["//tools:runfiles"],
)

python_test(
    name = "avx512_test",
    size = "medium",
    srcs = ["avx512_test.py"],
    deps = [":testing"],
)

python_test(
    name = "dots_test",
    size = "medium",
    srcs = ["dots_test.py"],
    deps = [":testing"],
)

python_test(
    name = "tiles_test",
    size = "medium",
    srcs = ["tiles_test.py"],
    data = ["emulate_tiles.c"],
    deps = [":testing"],
)

python_test(
    name = "neon_test",
    size = "medium",
    srcs = ["neon_test.py"],
    data = ["@polyloom_aarch64_environment//:prefix.txt"],
    deps = [":testing"],
)

python_test(
    name = "sanitizers_test",
    size = "large",
    srcs = ["sanitizers_test.py"],
    deps = [":testing"],
)
