# The parts that only //python:wheel has.

load("//tools:python.bzl", "python_test")

package(default_visibility = ["//python:__pkg__"])

exports_files(["pack.py"])

# lld can optimize for any of LLVM's targets at link time, and so refers to all.
UNUSED_TARGETS = [
    "AArch64",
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

# Empty. pack.py makes it load the other, since a wheel cannot hold a link.
cc_binary(
    name = "libpolyloom_clang.so",
    linkshared = True,
)

python_test(
    name = "wheel_test",
    size = "medium",
    srcs = ["wheel_test.py"],
    data = [
        "//python:wheel",
        "@python_3_12//:prefix.txt",
    ],
    deps = ["//tools:runfiles"],
)
