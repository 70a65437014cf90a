#include "compiler/native/build_library.h"

#include <dlfcn.h>
#include <link.h>

#include <string>
#include <string_view>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/base/no_destructor.h"
#include "absl/log/check.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "compiler/native/gomp_stub_c.h"
#include "compiler/native/host_cpu.h"
#include "compiler/native/kmpc_shim_c.h"
#include "compiler/native/llvm_tools.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

absl::StatusOr<std::vector<std::string>> CompilerFlags(
    const NativeOptions& options) {
  if (options.optimization_level < 0 || options.optimization_level > 3) {
    return Invalid("the optimization level is ", options.optimization_level,
                   ", not 0 to 3");
  }
  const std::string cpu =
      options.cpu == kNativeCpu ? HostCpuName() : options.cpu;
  ASSIGN_OR_RETURN(const std::vector<std::string> nominal, CpuFeatures(cpu));
  std::vector<std::string> features = options.features;
  if (features.empty()) {
    ASSIGN_OR_RETURN(features, CpuFeatures(options.cpu));
  }

  std::vector<std::string> flags = {
      "-std=gnu17",
      "-fopenmp",
      "-ffp-contract=on",
      absl::StrCat("-O", options.optimization_level),
      "-vectorize-loops",
      "-vectorize-slp",
      // Or Clang splits the source's 512-bit vectors on Intel's CPUs.
      "-mprefer-vector-width=512",
      "-target-cpu",
      cpu,
  };
  for (const std::string& feature : nominal) {
    if (!absl::c_linear_search(features, feature)) {
      flags.insert(flags.end(), {"-target-feature", "-" + feature});
    }
  }
  for (const std::string& feature : features) {
    flags.insert(flags.end(), {"-target-feature", "+" + feature});
  }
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

// What all builds share.
struct Toolchain {
  LlvmTools tools;
  std::string shim_object;
  std::string gomp_library;
  std::vector<std::string> linker_flags;
};

absl::StatusOr<Toolchain> MakeToolchain() {
  ASSIGN_OR_RETURN(const LlvmTools tools, LoadLlvmTools());
  ASSIGN_OR_RETURN(const std::string shim,
                   tools.compile(kKmpcShimC, {"-O2", "-ffunction-sections",
                                              "-fvisibility=hidden"}));
  ASSIGN_OR_RETURN(const std::string stub, tools.compile(kGompStubC, {}));
  ASSIGN_OR_RETURN(const std::string gomp,
                   tools.link({stub}, {"--soname=libgomp.so.1"}));
  return Toolchain{
      .tools = tools,
      .shim_object = shim,
      .gomp_library = gomp,
      .linker_flags = {"--no-undefined", "--gc-sections", "--eh-frame-hdr",
                       // The host's names must not displace the library's own.
                       "-Bsymbolic", SystemLibrary("libm.so.6"),
                       SystemLibrary("libc.so.6")},
  };
}

}  // namespace

absl::StatusOr<std::string> BuildSharedLibrary(std::string_view c_source,
                                               const NativeOptions& options) {
  ASSIGN_OR_RETURN(const std::vector<std::string> flags,
                   CompilerFlags(options));
  static const absl::NoDestructor kToolchain(MakeToolchain());
  RETURN_IF_ERROR(kToolchain->status());
  const auto& [tools, shim, gomp, linker_flags] = **kToolchain;
  ASSIGN_OR_RETURN(const std::string object, tools.compile(c_source, flags));
  if (!options.links_openmp) return tools.link({object}, linker_flags);
  return tools.link({object, shim, gomp}, linker_flags);
}

}  // namespace polyloom
