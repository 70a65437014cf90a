"""Embeds text files in C++."""

visibility("//...")

_HEADER = """\
// Generated from {source}.
#pragma once
#include <string_view>
namespace polyloom {{
inline constexpr std::string_view {constant} = R"embedded("""

_FOOTER = """)embedded";
}  // namespace polyloom
"""

def _header_impl(ctx):
    ctx.actions.run_shell(
        inputs = [ctx.file.src],
        outputs = [ctx.outputs.out],
        arguments = [
            _HEADER.format(
                constant = ctx.attr.constant,
                source = ctx.file.src.short_path,
            ),
            ctx.file.src.path,
            _FOOTER,
            ctx.outputs.out.path,
        ],
        command = '{ printf %s "$1"; cat "$2"; printf %s "$3"; } >"$4"',
        mnemonic = "EmbedText",
    )

_header = rule(
    implementation = _header_impl,
    attrs = {
        "constant": attr.string(),
        "out": attr.output(),
        "src": attr.label(allow_single_file = True),
    },
)

def embed_text(name, src, constant, **kwargs):
    """A cc_library whose header `name`.h holds a file as a std::string_view.

    Args:
      name: the library's name.
      src: the text file.
      constant: the constant's name, in namespace polyloom.
      **kwargs: passed on to cc_library.
    """
    _header(
        name = name + "_header",
        src = src,
        out = name + ".h",
        constant = constant,
    )
    native.cc_library(name = name, hdrs = [name + ".h"], **kwargs)
