#ifndef POLYLOOM_COMPILER_NATIVE_HOST_CPU_H_
#define POLYLOOM_COMPILER_NATIVE_HOST_CPU_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "compiler/native/instruction_set.h"

namespace polyloom {

// Stands for this machine's CPU wherever a CPU is named.
inline constexpr std::string_view kNativeCpu = "native";
// As "x86-64" does for its kind, it stands for what all these CPUs have.
inline constexpr std::string_view kAnyAarch64Cpu = "aarch64";

// LLVM's name for this machine's CPU, such as "znver3". A virtual machine may
// lack features that the name implies; CpuFeatures(kNativeCpu) has the truth.
std::string HostCpuName();

// `name`, unless it is one of the two above.
std::string LlvmCpuName(std::string_view name);

// An unknown name counts as x86-64.
InstructionSet InstructionSetOf(std::string_view name);

// The features that code for the CPU `name` may use, sorted and in LLVM's
// spelling: "avx2", "sse4.2", "neon". The error for an unknown name lists the
// known ones.
absl::StatusOr<std::vector<std::string>> CpuFeatures(std::string_view name);

// Fails for a CPU of another kind than this machine's, saying that `purpose`
// cannot do with it.
absl::Status RequireHostInstructionSet(std::string_view name,
                                       std::string_view purpose);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_NATIVE_HOST_CPU_H_
