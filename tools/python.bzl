"""Python libraries, programs and pytest tests, in the PyTorch environment.

Modules are imported by their path from the workspace root or from python/, and
find their `data` with //tools:runfiles. $CC is the build environment's C
compiler.
"""

load("@polyloom_environments//:prefixes.bzl", "BUILD_PREFIX", "TORCH_PREFIX")

visibility("//...")

# What a model hub's client needs from the caller's environment.
_NETWORK_VARIABLES = [
    "CURL_CA_BUNDLE",
    "HF_ENDPOINT",
    "HF_HUB_DISABLE_XET",
    "HF_HUB_DOWNLOAD_TIMEOUT",
    "HF_HUB_ETAG_TIMEOUT",
    "HF_HUB_OFFLINE",
    "HTTPS_PROXY",
    "NO_PROXY",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "https_proxy",
    "no_proxy",
]

_LAUNCHER = """\
#!/usr/bin/env bash
[[ -d $0.runfiles ]] && RUNFILES_DIR=$(realpath "$0.runfiles")
root=$RUNFILES_DIR/{workspace}
export PYTHONPATH=$root:$root/python CC='{cc}' RUNFILES_DIR
{prelude}
exec "{prefix}/bin/python" -B -P -s -m {arguments} "$@"
"""

_ATTRIBUTES = {
    "data": attr.label_list(allow_files = True),
    "deps": attr.label_list(),
    "srcs": attr.label_list(allow_files = [".py"]),
    "_packages": attr.label_list(
        allow_files = True,
        default = [
            "@polyloom_environments//:build_packages.txt",
            "@polyloom_environments//:torch_packages.txt",
        ],
    ),
}

def _runfiles(ctx):
    files = ctx.files.srcs + ctx.files.data + ctx.files._packages
    files += getattr(ctx.files, "environment", [])
    return ctx.runfiles(files).merge_all([
        target[DefaultInfo].default_runfiles
        for target in ctx.attr.deps + ctx.attr.data
    ])

def _launcher(ctx, arguments, prelude = "", prefix = TORCH_PREFIX):
    script = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.write(script, is_executable = True, content = _LAUNCHER.format(
        arguments = " ".join(arguments),
        cc = BUILD_PREFIX + "/bin/clang",
        prefix = prefix,
        prelude = prelude,
        workspace = ctx.label.workspace_name or ctx.workspace_name,
    ))
    return DefaultInfo(executable = script, runfiles = _runfiles(ctx))

def _python_library_impl(ctx):
    return DefaultInfo(runfiles = _runfiles(ctx))

python_library = rule(
    doc = "Python modules for the `deps` of the rules in this file.",
    implementation = _python_library_impl,
    attrs = _ATTRIBUTES,
)

def _python_binary_impl(ctx):
    main = ctx.attr.srcs[0].label
    path = main.package + "/" + main.name.removesuffix(".py")
    return _launcher(
        ctx,
        prelude = 'cd "${BUILD_WORKING_DIRECTORY:-.}"',
        arguments = [path.lstrip("/").replace("/", ".")],
    )

python_binary = rule(
    doc = "Runs the first of `srcs`, in the caller's folder.",
    implementation = _python_binary_impl,
    attrs = _ATTRIBUTES,
    executable = True,
)

def _python_test_impl(ctx):
    other = ctx.file.environment
    launcher = _launcher(
        ctx,
        prefix = '$(<"$root/%s")' % other.short_path if other else TORCH_PREFIX,
        arguments = [
            "pytest",
            "-p no:cacheprovider",
            "--import-mode=importlib",
            '--basetemp="${TEST_TMPDIR:-$(mktemp -d)}/pytest"',
            '--junitxml="${XML_OUTPUT_FILE:-/dev/null}"',
            '-k "${TESTBRIDGE_TEST_ONLY:-}"',
        ] + [source.short_path for source in ctx.files.srcs],
    )
    inherited = _NETWORK_VARIABLES if ctx.attr.network else []
    return [launcher, RunEnvironmentInfo(ctx.attr.env, inherited)]

python_test = rule(
    doc = "Runs pytest on `srcs`. --test_filter takes a `-k` expression.",
    implementation = _python_test_impl,
    attrs = _ATTRIBUTES | {
        "env": attr.string_dict(doc = "Environment variables."),
        "environment": attr.label(
            doc = "The prefix.txt of another environment to run in.",
            allow_single_file = True,
        ),
        "network": attr.bool(doc = "Whether the test downloads a model."),
    },
    test = True,
)
