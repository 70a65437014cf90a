#ifndef POLYLOOM_COMPILER_CPU_TARGET_H_
#define POLYLOOM_COMPILER_CPU_TARGET_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "targets/cpu.h"

namespace polyloom {

// What the passes should know of a CPU. Only "native" has measured caches; a
// name stands for many chips, and gets sizes that suit them all.
// `features`, if there are any, take the place of the CPU's own.
absl::StatusOr<Target> TargetOfCpu(std::string_view cpu,
                                   std::vector<std::string> features = {});

// `cpu`, with LLVM's name for this machine in the place of "native".
std::string CpuName(std::string_view cpu);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CPU_TARGET_H_
