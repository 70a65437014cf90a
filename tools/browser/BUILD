load("//tools:python.bzl", "python_library", "python_test")

python_library(
    name = "browser",
    testonly = True,
    srcs = ["browser.py"],
    data = ["@polyloom_browser_environment//:prefix.txt"],
    visibility = ["//:__subpackages__"],
    deps = ["//tools:runfiles"],
)

python_test(
    name = "browser_test",
    size = "medium",
    srcs = ["browser_test.py"],
    deps = [":browser"],
)
