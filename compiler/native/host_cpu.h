#ifndef POLYLOOM_COMPILER_NATIVE_HOST_CPU_H_
#define POLYLOOM_COMPILER_NATIVE_HOST_CPU_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace polyloom {

// Stands for this machine's CPU wherever a CPU is named.
inline constexpr std::string_view kNativeCpu = "native";

// LLVM's name for this machine's CPU, such as "znver3". A virtual machine may
// lack features that the name implies; CpuFeatures(kNativeCpu) has the truth.
std::string HostCpuName();

// The features of the x86-64 CPU `name`, sorted and in LLVM's spelling: "avx2",
// "fma", "sse4.2". The error for an unknown name lists the known ones.
absl::StatusOr<std::vector<std::string>> CpuFeatures(std::string_view name);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_NATIVE_HOST_CPU_H_
