#include "compiler/native/build_library.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/log/check.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "compiler/interruption.h"
#include "compiler/native/glibc_stubs.h"
#include "compiler/native/host_cpu.h"
#include "compiler/native/llvm_tools.h"
#include "sdfg/support/cancellation.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

using Flags = std::vector<std::string>;

Flags WithTriple(InstructionSet set, Flags flags) {
  flags.insert(flags.end(), {"-triple", set == InstructionSet::kX86
                                            ? "x86_64-unknown-linux-gnu"
                                            : "aarch64-unknown-linux-gnu"});
  return flags;
}

absl::StatusOr<Flags> CpuFlags(const NativeOptions& options) {
  ASSIGN_OR_RETURN(std::vector<std::string> features, CpuFeatures(options.cpu));
  if (!options.features.empty()) features = options.features;
  const std::string cpu = LlvmCpuName(options.cpu);
  Flags flags;
  if (InstructionSetOf(options.cpu) == InstructionSet::kAarch64) {
    // As a -target-cpu, it would bring all its features along.
    flags = {"-tune-cpu", cpu, "-fno-signed-char"};
  } else {
    // Or Clang splits the source's 512-bit vectors on Intel's CPUs.
    flags = {"-target-cpu", cpu, "-mprefer-vector-width=512"};
    ASSIGN_OR_RETURN(const std::vector<std::string> nominal, CpuFeatures(cpu));
    for (const std::string& feature : nominal) {
      if (!absl::c_linear_search(features, feature)) {
        flags.insert(flags.end(), {"-target-feature", "-" + feature});
      }
    }
  }
  for (const std::string& feature : features) {
    flags.insert(flags.end(), {"-target-feature", "+" + feature});
  }
  return flags;
}

absl::StatusOr<Flags> CompilerFlags(const NativeOptions& options) {
  if (options.optimization_level < 0 || options.optimization_level > 3) {
    return Invalid("the optimization level is ", options.optimization_level,
                   ", not 0 to 3");
  }
  ASSIGN_OR_RETURN(Flags flags, CpuFlags(options));
  flags.insert(flags.end(), {"-std=gnu17", "-ffp-contract=on",
                             absl::StrCat("-O", options.optimization_level),
                             "-vectorize-loops", "-vectorize-slp"});
  return flags;
}

// Where this process got a library that every process has. Linking with it
// binds each function to its current version; without one, the loader would
// take the oldest, which for memcpy and expf is also the slowest.
std::string SystemLibrary(const char* name) {
  void* handle = dlopen(name, RTLD_LAZY);
  CHECK(handle != nullptr) << dlerror();
  const link_map* map = nullptr;
  CHECK_EQ(dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)), 0);
  return map->l_name;
}

// What all builds for one instruction set share.
struct Toolchain {
  absl::StatusOr<std::string> Compile(std::string_view source, Flags flags,
                                      const std::stop_token& stop = {}) const {
    return tools.compile(source, WithTriple(set, std::move(flags)), stop);
  }

  absl::StatusOr<std::string> Link(absl::Span<const std::string_view> inputs,
                                   const Flags& flags) const {
    const DeferredInterruptions deferred;  // lld has temporary files.
    return tools.link(inputs, flags);
  }

  absl::StatusOr<std::string> Build(const LibraryStub& stub) const {
    ASSIGN_OR_RETURN(const std::string object,
                     Compile(stub.c_source, {"-fno-builtin"}));
    return Link({object}, {"--soname=" + stub.soname});
  }

  InstructionSet set;
  LlvmTools tools;
};

absl::StatusOr<std::string> Link(const Toolchain& toolchain,
                                 absl::Span<const std::string> objects) {
  std::vector<std::string_view> inputs(objects.begin(), objects.end());
  Flags flags = {"--no-undefined", "--gc-sections", "--eh-frame-hdr",
                 // The host's names must not displace the library's own.
                 "-Bsymbolic"};
  std::vector<std::string> glibc;
  if (toolchain.set == kHostInstructionSet) {
    flags.insert(flags.end(),
                 {SystemLibrary("libm.so.6"), SystemLibrary("libc.so.6")});
  } else {
    // As the compilers of Linux distributions do.
    flags.emplace_back("--fix-cortex-a53-843419");
    for (const LibraryStub& stub : GlibcStubs(inputs)) {
      ASSIGN_OR_RETURN(glibc.emplace_back(), toolchain.Build(stub));
    }
    inputs.insert(inputs.end(), glibc.begin(), glibc.end());
  }
  return toolchain.Link(inputs, flags);
}

// On as many threads as there are cores.
absl::StatusOr<std::vector<std::string>> CompileAll(
    const Toolchain& toolchain, absl::Span<const std::string> units,
    const Flags& flags) {
  std::vector<absl::StatusOr<std::string>> results(units.size());
  std::atomic<size_t> next = 0;
  const std::stop_token stop = CancellationToken();
  const auto work = [&] {
    for (size_t i = next++; i < units.size(); i = next++) {
      results[i] = toolchain.Compile(units[i], flags, stop);
    }
  };
  const size_t threads =
      std::min<size_t>(units.size(), std::thread::hardware_concurrency());
  std::vector<std::jthread> helpers;
  while (helpers.size() + 1 < threads) helpers.emplace_back(work);
  work();
  helpers.clear();
  ThrowIfCancelled();
  std::vector<std::string> objects;
  for (absl::StatusOr<std::string>& result : results) {
    ASSIGN_OR_RETURN(objects.emplace_back(), std::move(result));
  }
  return objects;
}

}  // namespace

absl::StatusOr<std::string> BuildSharedLibrary(std::string_view c_source,
                                               const NativeOptions& options) {
  return BuildFromUnits({std::string(c_source)}, options);
}

absl::StatusOr<std::string> BuildFromUnits(absl::Span<const std::string> units,
                                           const NativeOptions& options) {
  ASSIGN_OR_RETURN(const Flags flags, CompilerFlags(options));
  Toolchain toolchain = {.set = InstructionSetOf(options.cpu)};
  ASSIGN_OR_RETURN(toolchain.tools, LoadLlvmTools());
  ASSIGN_OR_RETURN(const std::vector<std::string> objects,
                   CompileAll(toolchain, units, flags));
  return Link(toolchain, objects);
}

}  // namespace polyloom
