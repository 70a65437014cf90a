# The build environment's Clang, lld, libstdc++ and glibc headers.

load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load("@polyloom_environments//:prefixes.bzl", "BUILD_PREFIX")

PACKAGES = "@polyloom_environments//:build_packages.txt"

SYSROOT = BUILD_PREFIX + "/x86_64-conda-linux-gnu/sysroot"

# The default configuration would put every package on the include path.
DRIVER_FLAGS = ["--no-default-config"]

cc_toolchain_config(
    name = "config",
    abi_libc_version = "glibc",
    abi_version = "clang",
    builtin_sysroot = SYSROOT,
    compile_flags = DRIVER_FLAGS,
    compiler = "clang",
    cpu = "k8",
    cxx_builtin_include_directories = [
        # Precompiled headers name these by their real paths.
        BUILD_PREFIX + "/include/absl",
        BUILD_PREFIX + "/include/gmock",
        BUILD_PREFIX + "/include/gtest",
        BUILD_PREFIX + "/lib/clang",
        BUILD_PREFIX + "/lib/gcc",
        SYSROOT,
    ],
    cxx_flags = ["-std=c++20"],
    host_system_name = "local",
    link_flags = DRIVER_FLAGS + [
        "--driver-mode=g++",
        "-fuse-ld=lld",
        "-L" + BUILD_PREFIX + "/lib",
        "-Wl,-rpath," + BUILD_PREFIX + "/lib",
        "-Wl,--as-needed",
        "-Wl,--gc-sections",
    ],
    supports_start_end_lib = True,
    target_libc = "glibc",
    target_system_name = "x86_64-conda-linux-gnu",
    tool_paths = {
        tool: BUILD_PREFIX + "/bin/" + program
        for tool, program in {
            "ar": "llvm-ar",
            "cpp": "clang-cpp",
            "gcc": "clang",
            "ld": "ld.lld",
            "llvm-cov": "llvm-cov",
            "nm": "llvm-nm",
            "objcopy": "llvm-objcopy",
            "objdump": "llvm-objdump",
            "strip": "llvm-strip",
        }.items()
    },
    toolchain_identifier = "conda-forge-clang",
)

filegroup(
    name = "compiler_files",
    srcs = [
        PACKAGES,
        "@polyloom_precompiled//:source.pch",
        "@polyloom_precompiled//:test.pch",
    ],
)

cc_toolchain(
    name = "clang",
    all_files = ":compiler_files",
    ar_files = PACKAGES,
    compiler_files = ":compiler_files",
    dwp_files = PACKAGES,
    linker_files = PACKAGES,
    objcopy_files = PACKAGES,
    strip_files = PACKAGES,
    supports_param_files = True,
    toolchain_config = ":config",
)

toolchain(
    name = "toolchain",
    target_compatible_with = [
        "@platforms//cpu:x86_64",
        "@platforms//os:linux",
    ],
    toolchain = ":clang",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)

cc_test(
    name = "dependencies_test",
    srcs = ["dependencies_test.cc"],
    deps = [
        "@abseil-cpp//absl/container:flat_hash_map",
        "@abseil-cpp//absl/log:check",
        "@cli11",
        "@google_benchmark//:benchmark",
        "@googletest//:gtest_main",
        "@isl",
        "@libzip",
        "@nlohmann_json//:json",
    ],
)
