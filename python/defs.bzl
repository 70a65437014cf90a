"""Rules for one shared core under several thin extensions."""

visibility("//...")

def _objects_impl(ctx):
    context = cc_common.merge_cc_infos(
        cc_infos = [library[CcInfo] for library in ctx.attr.libraries],
    ).linking_context
    return DefaultInfo(files = depset([
        object
        for linker_input in context.linker_inputs.to_list()
        for library in linker_input.libraries
        for object in library.pic_objects
    ]))

objects = rule(
    doc = "Every object of `libraries`, for a library that is to have them all.",
    implementation = _objects_impl,
    attrs = {"libraries": attr.label_list(providers = [CcInfo])},
)

def _headers_impl(ctx):
    return CcInfo(compilation_context = cc_common.merge_cc_infos(
        cc_infos = [library[CcInfo] for library in ctx.attr.libraries],
    ).compilation_context)

headers = rule(
    doc = "The headers of `libraries`, without their code.",
    implementation = _headers_impl,
    attrs = {"libraries": attr.label_list(providers = [CcInfo])},
)

def extension(name, nanobind, **kwargs):
    """A build of `polyloom._core`.

    Args:
      name: the file's name, which tells Python whether it can load it.
      nanobind: the library for that Python.
      **kwargs: passed on to cc_binary.
    """
    native.cc_binary(
        name = name,
        srcs = native.glob(["bindings/*.cc", "bindings/*.h"]) + [
            ":polyloom/libpolyloom.so",
        ],
        additional_linker_inputs = ["bindings/extension.lds"],
        linkopts = [
            "-Wl,--version-script=$(location bindings/extension.lds)",
        ],
        linkshared = True,
        deps = [
            ":core_headers",
            "@abseil-cpp//absl/container:inlined_vector",
            "@abseil-cpp//absl/status:statusor",
            nanobind,
        ],
        **kwargs
    )
