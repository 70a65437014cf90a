# The compiler in a folder that works on any machine: the wheel's, and the SDK
# that other Bazel workspaces build with.

load(":sdk.bzl", "sdk")

package(default_visibility = ["//python:__pkg__"])

exports_files(
    [
        "bundle.py",
        "licences.py",
    ],
    visibility = ["//python:__pkg__"],
)

# lld can optimize for any of LLVM's targets at link time, and so refers to all.
UNUSED_TARGETS = [
    "AMDGPU",
    "ARM",
    "AVR",
    "BPF",
    "Hexagon",
    "Lanai",
    "LoongArch",
    "MSP430",
    "Mips",
    "NVPTX",
    "PowerPC",
    "RISCV",
    "SPIRV",
    "Sparc",
    "SystemZ",
    "VE",
    "WebAssembly",
    "XCore",
]

# Both plugins over one static LLVM, which is a third of the shared one.
cc_binary(
    name = "libpolyloom_llvm.so",
    srcs = [
        "no_target.c",
        "//compiler/native:plugin_objects",
        "//frontends/c/syntax:plugin_objects",
    ],
    additional_linker_inputs = ["plugins.lds"],
    linkopts = [
        "-lgcc",  # As for //compiler.
        "-Wl,--icf=safe",
        "-Wl,--no-undefined",
        "-Wl,--strip-all",
        "-Wl,--version-script=$(location plugins.lds)",
    ] + [
        "-Wl,--defsym=LLVMInitialize%s%s=polyloom_no_target" % (target, part)
        for target in UNUSED_TARGETS
        for part in [
            "AsmParser",
            "AsmPrinter",
            "Target",
            "TargetInfo",
            "TargetMC",
        ]
    ],
    linkshared = True,
    deps = [
        "//sdfg",
        "@llvm-static//:archives",
    ],
)

# Empty. bundle.py makes it load the other, since a wheel cannot hold a link.
cc_binary(
    name = "libpolyloom_clang.so",
    linkshared = True,
)

sdk(
    name = "sdk",
    srcs = [
        ":libpolyloom_clang.so",
        ":libpolyloom_llvm.so",
        "//compiler",
        "//compiler/api:libpolyloom_api.so",
        "//compiler/api:user_side",
    ],
    tags = ["manual"],
    visibility = ["//examples:__pkg__"],
)
