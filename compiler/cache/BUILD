# Compiled libraries on disk.

load("//tools:embed.bzl", "embed_text")

cc_library(
    name = "cache",
    srcs = [
        "cache.cc",
        "key.cc",
    ],
    hdrs = [
        "cache.h",
        "key.h",
    ],
    implementation_deps = [
        ":tools_digest",
        "//codegen/library:digest",
        "//compiler:files",
        "//compiler/cuda:vendor",
        "//compiler/native:host_cpu",
        "//sdfg/io:json",
        "//sdfg/support:status",
        "@abseil-cpp//absl/base:no_destructor",
        "@abseil-cpp//absl/strings",
        "@abseil-cpp//absl/types:span",
        "@nlohmann_json//:json",
    ],
    visibility = [
        "//compiler:__subpackages__",
        "//python:__subpackages__",
    ],
    deps = [
        "//compiler:compile",
        "//compiler:library_files",
        "//sdfg",
        "@abseil-cpp//absl/status:statusor",
    ],
)

# The parts of the compiler that are loaded only if they are needed.
genrule(
    name = "digest_tools",
    srcs = [
        "//compiler/native:libpolyloom_llvm.so",
        "@polyloom_environments//:build_packages.txt",
    ],
    outs = ["tools_digest.txt"],
    cmd = "cat $(SRCS) | sha256sum >$@",
)

embed_text(
    name = "tools_digest",
    src = "tools_digest.txt",
    constant = "kToolsDigest",
)

cc_test(
    name = "cache_test",
    size = "small",
    srcs = ["cache_test.cc"],
    deps = [
        ":cache",
        "//codegen/library:digest",
        "//sdfg/builder",
        "//sdfg/support:cancellation",
        "//sdfg/support:testing",
        "@googletest//:gtest_main",
    ],
)
