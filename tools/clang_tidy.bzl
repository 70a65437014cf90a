"""Runs clang-tidy as one cached action for each C++ source file."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load("@polyloom_environments//:prefixes.bzl", "BUILD_PREFIX")

visibility("//...")

def _compiler_flags(ctx, toolchain, context):
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    return cc_common.get_memory_inefficient_command_line(
        feature_configuration = features,
        action_name = ACTION_NAMES.cpp_compile,
        variables = cc_common.create_compile_variables(
            feature_configuration = features,
            cc_toolchain = toolchain,
            user_compile_flags = ctx.rule.attr.copts,
            include_directories = context.includes,
            quote_include_directories = context.quote_includes,
            system_include_directories = context.system_includes,
            preprocessor_defines = depset(
                [ctx.tokenize(d)[0] for d in ctx.rule.attr.local_defines],
                transitive = [context.defines],
            ),
        ),
    )

def _precompiled_header(source):
    level, kind = ("-O2", "source")
    if source.basename.endswith("_test.cc"):
        level, kind = ("-O0", "test")
    header = "external/polyloom_precompiled/%s.pch" % kind
    return [level, "-fPIC", "-D_GLIBCXX_ASSERTIONS", "-include-pch", header]

def _clang_tidy_impl(target, ctx):
    if ctx.rule.kind not in ["cc_binary", "cc_library", "cc_test"]:
        return []
    targets = [target] + getattr(ctx.rule.attr, "implementation_deps", [])
    context = cc_common.merge_compilation_contexts(
        compilation_contexts = [t[CcInfo].compilation_context for t in targets],
    )
    toolchain = find_cpp_toolchain(ctx)
    flags = _compiler_flags(ctx, toolchain, context)

    stamps = []
    for source in ctx.rule.files.srcs:
        if source.extension != "cc" or not source.is_source:
            continue
        stamp = ctx.actions.declare_file(
            "%s.tidy/%s" % (ctx.label.name, source.short_path),
        )
        ctx.actions.run_shell(
            inputs = depset(
                [source, ctx.file._config],
                transitive = [context.headers, toolchain.all_files],
            ),
            outputs = [stamp],
            # Even with --quiet, a clean run counts the warnings that it hid.
            command = '"${@:2}" >"$1" 2>&1 || { cat "$1"; exit 1; }',
            arguments = [
                stamp.path,
                BUILD_PREFIX + "/bin/clang-tidy",
                "--quiet",
                "--config-file=" + ctx.file._config.path,
                source.path,
                "--",
            ] + flags + _precompiled_header(source),
            mnemonic = "ClangTidy",
            progress_message = "Linting " + source.short_path,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy_impl,
    attrs = {
        "_cc_toolchain": attr.label(
            default = "@bazel_tools//tools/cpp:current_cc_toolchain",
        ),
        "_config": attr.label(
            allow_single_file = True,
            default = "//:.clang-tidy",
        ),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)
