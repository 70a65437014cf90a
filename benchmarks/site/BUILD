# The parts of //benchmarks:dashboard.

load("//tools:python.bzl", "python_library")

python_library(
    name = "site",
    srcs = [
        "figures.py",
        "pages.py",
        "trends.py",
    ],
    data = glob(["*.html"]) + [
        "charts.js",
        "style.css",
    ],
    visibility = ["//benchmarks:__pkg__"],
    deps = [
        "//benchmarks:plots",
        "//benchmarks/history",
        "//benchmarks/peers:comparison",
        "//tools:runfiles",
    ],
)
