"""Compiles models and C files in a Bazel build. See docs/bazel.md."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

visibility("public")

_SOURCES = ["c", "cc", "cpp", "cxx"]

_ENVIRONMENT = {
    # A GPU in the machine that builds decides nothing.
    "CUDA_VISIBLE_DEVICES": "",
    # Constants fold to the same bits whichever CPU runs the compiler.
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX,-AVX2,-FMA,-FMA4",
    "POLYLOOM_CACHE_MEGABYTES": "0",
    "POLYLOOM_RECIPES": "none",
}

def _check(ctx):
    def refuse(applies, attributes, reason):
        for attribute in attributes:
            if applies and getattr(ctx.attr, attribute):
                fail(reason, attr = attribute)

    for attribute in ["cpu", "gpu"]:
        refuse(
            getattr(ctx.attr, attribute) == "native",
            [attribute],
            "a build must not depend on the machine that runs it: name one",
        )
    is_c, is_cuda = ctx.file.src.extension in _SOURCES, ctx.attr.target == "cuda"
    if is_cuda and not ctx.attr.gpu:
        fail('target = "cuda" needs one, such as "sm_90"', attr = "gpu")
    of_cuda = ["gpu", "vendor_libraries"]
    refuse(not is_cuda, of_cuda, 'is for target = "cuda"')
    refuse(not is_c, ["copts", "deps", "hdrs"], "is for a C file")
    of_models = ["compute", "dims", "recipes", "vendor_libraries", "weights"]
    refuse(is_c, of_models, "is for a model")

def _compiler_options(ctx):
    options = ["--target", ctx.attr.target]
    for name in ["fp", "weights", "compute"]:
        if getattr(ctx.attr, name):
            options += ["--" + name, getattr(ctx.attr, name)]
    options += ["--cpu", ctx.attr.cpu]
    if ctx.attr.gpu:
        options += ["--gpu", ctx.attr.gpu]
    if ctx.attr.threads:
        options += ["--threads", str(ctx.attr.threads)]
    return options

def _run_polyloom(ctx, command, arguments, inputs, env = {}, **kwargs):
    """Runs the compiler on the SDK's own loader and C library."""
    loader = ctx.file._loader
    folders = [loader.dirname] + [file.dirname for file in ctx.files._nvrtc[:1]]
    ctx.actions.run(
        executable = loader,
        arguments = [
            "--inhibit-cache",
            "--library-path",
            ":".join(folders),
            ctx.file._compiler.path,
            command,
        ] + _compiler_options(ctx) + arguments,
        inputs = depset(
            [ctx.file.src] + ctx.files.extra_srcs,
            transitive = inputs,
        ),
        tools = ctx.files._sdk + ctx.files._nvrtc,
        env = env | _ENVIRONMENT,
        mnemonic = "Polyloom",
        progress_message = "Compiling %s with Polyloom" % ctx.file.src.short_path,
        toolchain = None,
        **kwargs
    )

def _model_library(ctx, toolchain, features):
    library, header, weights = [
        ctx.actions.declare_file(ctx.label.name + suffix)
        for suffix in [".so", ".h", ".weights.safetensors"]
    ]
    arguments = [ctx.file.src.path, "-o", library.path]
    for name, sizes in ctx.attr.dims.items():
        arguments += ["--dim", "%s=%s" % (name, sizes)]
    if ctx.attr.recipes:
        arguments += ["--recipes", ctx.file.recipes.path]
    if ctx.attr.target == "cuda":
        use = "on" if ctx.attr.vendor_libraries else "off"
        arguments += ["--vendor-libraries", use]
    _run_polyloom(
        ctx,
        "compile",
        arguments,
        inputs = [depset(ctx.files.recipes)],
        outputs = [library, header, weights],
    )

    compilation_context, _ = cc_common.compile(
        name = ctx.label.name,
        actions = ctx.actions,
        cc_toolchain = toolchain,
        feature_configuration = features,
        public_hdrs = [header],
    )
    linked = cc_common.create_library_to_link(
        actions = ctx.actions,
        cc_toolchain = toolchain,
        feature_configuration = features,
        dynamic_library = library,
    )
    linker_input = cc_common.create_linker_input(
        owner = ctx.label,
        libraries = depset([linked]),
    )
    return [
        CcInfo(
            compilation_context = compilation_context,
            linking_context = cc_common.create_linking_context(
                linker_inputs = depset([linker_input]),
            ),
        ),
        DefaultInfo(
            files = depset([library, header, weights]),
            runfiles = ctx.runfiles([weights, linked.dynamic_library]),
        ),
    ]

def _c_command(ctx, toolchain, features, context, output):
    """The flags and the environment that cc_library would compile with."""
    cpp = ctx.fragments.cpp
    is_c = ctx.file.src.extension == "c"
    name = ACTION_NAMES.c_compile if is_c else ACTION_NAMES.cpp_compile
    own_flags = cpp.conlyopts if is_c else cpp.cxxopts
    action = {
        "action_name": name,
        "feature_configuration": features,
        "variables": cc_common.create_compile_variables(
            cc_toolchain = toolchain,
            feature_configuration = features,
            source_file = ctx.file.src.path,
            output_file = output.path,
            user_compile_flags = cpp.copts + own_flags + ctx.attr.copts,
            include_directories = context.includes,
            quote_include_directories = context.quote_includes,
            system_include_directories = depset(
                transitive = [context.system_includes, context.external_includes],
            ),
            preprocessor_defines = context.defines,
            use_pic = True,
        ),
    }
    compiler = cc_common.get_tool_for_action(
        action_name = name,
        feature_configuration = features,
    )
    return (
        cc_common.get_memory_inefficient_command_line(**action),
        cc_common.get_environment_variables(**action) |
        {"POLYLOOM_CC": '"%s"' % compiler},
    )

def _c_library(ctx, toolchain, features):
    common = {
        "actions": ctx.actions,
        "cc_toolchain": toolchain,
        "feature_configuration": features,
        "name": ctx.label.name,
    }
    deps = [dep[CcInfo] for dep in ctx.attr.deps]
    context, _ = cc_common.compile(
        public_hdrs = ctx.files.hdrs,
        compilation_contexts = [dep.compilation_context for dep in deps],
        **common
    )

    # `polyloom cc` makes sure that it reads the code that the compiler does.
    object = ctx.actions.declare_file(ctx.label.name + ".pic.o")
    flags, env = _c_command(ctx, toolchain, features, context, object)
    _run_polyloom(
        ctx,
        "cc",
        flags,
        inputs = [context.headers, toolchain.all_files],
        outputs = [object],
        env = env,
        use_default_shell_env = True,
    )

    linking_context, _ = cc_common.create_linking_context_from_compilation_outputs(
        compilation_outputs = cc_common.create_compilation_outputs(
            objects = depset([object]),
            pic_objects = depset([object]),
        ),
        linking_contexts = [dep.linking_context for dep in deps],
        user_link_flags = ["-lm", "-pthread"],
        disallow_dynamic_library = True,
        **common
    )
    return [
        CcInfo(compilation_context = context, linking_context = linking_context),
        DefaultInfo(
            files = depset([object]),
            runfiles = ctx.runfiles().merge_all(
                [dep[DefaultInfo].default_runfiles for dep in ctx.attr.deps],
            ),
        ),
    ]

def _polyloom_library_impl(ctx):
    _check(ctx)
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = toolchain,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features,
    )
    build = _c_library if ctx.file.src.extension in _SOURCES else _model_library
    return build(ctx, toolchain, features)

def _nvrtc_for(target):
    return [Label("@polyloom_nvrtc_environment//:libraries")] if target == "cuda" else []

polyloom_library = rule(
    doc = "A model or a C file, compiled into a dependency for C and C++ rules.",
    implementation = _polyloom_library_impl,
    attrs = {
        "compute": attr.string(
            doc = "A narrower type in which a model's products multiply.",
            values = ["", "bfloat16", "int8"],
        ),
        "copts": attr.string_list(doc = "Flags for a C file."),
        "cpu": attr.string(
            default = "x86-64-v3",
            doc = "The CPU that will run the code, as --cpu names it.",
        ),
        "deps": attr.label_list(
            doc = "The libraries that a C file uses.",
            providers = [CcInfo],
        ),
        "dims": attr.string_dict(
            doc = 'An ONNX model\'s named sizes, each "N" or "MIN:MAX".',
        ),
        "extra_srcs": attr.label_list(
            allow_files = True,
            doc = "What `src` refers to: external data, or private headers.",
        ),
        "fp": attr.string(
            doc = "By default relaxed for a model, and as the flags say for C.",
            values = ["", "relaxed", "strict"],
        ),
        "gpu": attr.string(doc = 'The GPU for "cuda", such as "sm_90".'),
        "hdrs": attr.label_list(
            allow_files = [".h", ".hh", ".hpp", ".hxx"],
            doc = "The public headers of a C file.",
        ),
        "recipes": attr.label(
            allow_single_file = True,
            doc = "A file that `polyloom tune` wrote for a model and `cpu`.",
        ),
        "src": attr.label(
            allow_single_file = ["." + end for end in _SOURCES] +
                                [".onnx", ".pt2", ".sdfg.json"],
            mandatory = True,
        ),
        "target": attr.string(default = "openmp", values = ["cuda", "openmp"]),
        "threads": attr.int(doc = "0 leaves the number to OpenMP."),
        "vendor_libraries": attr.bool(
            doc = "Whether a model's large products go to cuBLASLt and cuDNN.",
        ),
        "weights": attr.string(
            doc = "A narrower type to which a model's weights are rounded.",
            values = ["", "bfloat16", "int4", "int8"],
        ),
        "_cc_toolchain": attr.label(
            default = "@bazel_tools//tools/cpp:current_cc_toolchain",
        ),
        "_compiler": attr.label(
            allow_single_file = True,
            default = "@polyloom_sdk//:lib/polyloom",
        ),
        "_loader": attr.label(
            allow_single_file = True,
            default = "@polyloom_sdk//:system/ld-linux-x86-64.so.2",
        ),
        "_nvrtc": attr.label_list(default = _nvrtc_for),
        "_sdk": attr.label(default = "@polyloom_sdk//:files"),
    },
    fragments = ["cpp"],
    provides = [CcInfo],
    toolchains = use_cpp_toolchain(),
)
