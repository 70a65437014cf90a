load("//tools:python.bzl", "python_binary", "python_test")

python_binary(
    name = "export_classifier",
    srcs = ["export_classifier.py"],
)

python_test(
    name = "embed_test",
    size = "medium",
    srcs = ["embed_test.py"],
    data = [
        "two_threads.c",
        "//compiler",
    ],
    deps = [
        ":export_classifier",
        "//tools:runfiles",
    ],
)
