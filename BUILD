exports_files(
    [
        ".clang-tidy",
        "LICENSE",
        "README.md",
        "docs/onnx.md",
        "docs/operators.md",
        "pyproject.toml",
    ],
    visibility = ["//:__subpackages__"],
)

# These two, defs.bzl and workspace.bzl are all that is public. Other workspaces
# get them built already: see third_party/sdk.bzl.
IS_DEPENDENCY = repository_name() != "@"

alias(
    name = "api",
    actual = "@polyloom_sdk//:api" if IS_DEPENDENCY else "//compiler/api",
    visibility = ["//visibility:public"],
)

alias(
    name = "polyloom",
    actual = "@polyloom_sdk//:polyloom" if IS_DEPENDENCY else "//compiler",
    visibility = ["//visibility:public"],
)
