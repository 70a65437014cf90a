"""Runs sdk.py. Its result is a folder, whose files a cache holds one by one."""

load("@polyloom_environments//:prefixes.bzl", "BUILD_PREFIX")

visibility("//...")

def _sdk_impl(ctx):
    folder = ctx.actions.declare_directory(ctx.label.name)
    ctx.actions.run_shell(
        inputs = ctx.files.srcs + ctx.files._inputs + [ctx.file._prefix],
        outputs = [folder],
        arguments = [ctx.file._prefix.path, folder.path, BUILD_PREFIX] +
                    [file.path for file in ctx.files.srcs],
        command = '"$(<"$1")/bin/python" -BEs -m compiler.bundle.sdk "${@:2}"',
        mnemonic = "BundleSdk",
    )
    return DefaultInfo(files = depset([folder]))

sdk = rule(
    implementation = _sdk_impl,
    attrs = {
        "srcs": attr.label_list(allow_files = True),
        "_inputs": attr.label_list(
            allow_files = True,
            default = [
                ":bundle.py",
                ":sdk.py",
                "@polyloom_environments//:build_packages.txt",
            ],
        ),
        "_prefix": attr.label(
            allow_single_file = True,
            default = "@polyloom_bundle_environment//:prefix.txt",
        ),
    },
)
