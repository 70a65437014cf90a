#include "compiler/cpu_target.h"

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/native/host_cpu.h"
#include "sdfg/support/status.h"

namespace polyloom {

absl::StatusOr<Target> TargetOfCpu(std::string_view cpu,
                                   std::vector<std::string> features) {
  if (features.empty()) {
    ASSIGN_OR_RETURN(features, CpuFeatures(cpu));
  }
  const auto has = [&](std::string_view feature) {
    return std::ranges::find(features, feature) != features.end();
  };
  Target target;
  target.vector_bytes = has("avx512f") ? 64 : has("avx") ? 32 : 16;
  target.vector_registers = has("avx512f") || has("neon") ? 32 : 16;
  target.has_half_dots = has("avx512bf16") || has("bf16");
  target.has_tiles =
      has("amx-tile") && has("amx-bf16") && has("amx-int8") && has("avx512f");
  if (has("neon")) {
    target.byte_dots = has("dotprod") ? ByteDots::kSigned : ByteDots::kNone;
  } else if (has("avx512vnni") || (has("avxvnni") && !has("avx512f"))) {
    target.byte_dots = ByteDots::kMixed;
  }
  if (cpu == kNativeCpu) {
    const int64_t l1 = sysconf(_SC_LEVEL1_DCACHE_SIZE);
    const int64_t l2 = sysconf(_SC_LEVEL2_CACHE_SIZE);
    // Some virtual machines do not say.
    if (l1 > 0) target.l1_bytes = l1;
    if (l2 > 0) target.l2_bytes = l2;
  }
  return target;
}

std::string CpuName(std::string_view cpu) {
  return cpu == kNativeCpu ? HostCpuName() : std::string(cpu);
}

}  // namespace polyloom
