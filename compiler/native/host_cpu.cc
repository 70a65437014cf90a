#include "compiler/native/host_cpu.h"

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/statusor.h"
#include "compiler/native/instruction_set.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

// LLVM's name for kAnyAarch64Cpu, which does not tell the instruction set.
constexpr std::string_view kGeneric = "generic";

// Those that help loops, and that a library checks for when it is loaded. SVE
// is not among them: schedules need to know the length of a vector.
constexpr std::string_view kUsedAarch64Features[] = {
    "bf16", "dotprod", "fp-armv8", "i8mm", "lse", "neon", "rdm"};

bool IsX86Cpu(llvm::StringRef name) {
  return llvm::X86::parseArchX86(name, /*Only64Bit=*/true) !=
         llvm::X86::CK_None;
}

std::optional<llvm::AArch64::CpuInfo> FindAarch64Cpu(std::string_view name) {
  if (name == kGeneric) return std::nullopt;
  return llvm::AArch64::parseCpu(LlvmCpuName(name));
}

absl::Status UnknownCpu(std::string_view name) {
  llvm::SmallVector<llvm::StringRef> x86;
  llvm::X86::fillValidCPUArchList(x86, /*Only64Bit=*/true);
  llvm::SmallVector<llvm::StringRef> aarch64;
  llvm::AArch64::fillValidCPUArchList(aarch64);
  absl::c_replace(aarch64, llvm::StringRef(kGeneric),
                  llvm::StringRef(kAnyAarch64Cpu));
  return Invalid("unknown CPU '", name, "'; use ", kNativeCpu,
                 " or one of: ", llvm::join(x86, ", "),
                 "; or for AArch64: ", llvm::join(aarch64, ", "));
}

std::vector<std::string> X86Features(std::string_view name) {
  llvm::SmallVector<llvm::StringRef> listed;
  llvm::X86::getFeaturesForCPU(LlvmCpuName(name), listed);
  llvm::StringMap<bool> present;
  for (const llvm::StringRef feature : listed) {
    present[feature] = true;
    llvm::X86::updateImpliedFeatures(feature, /*Enabled=*/true, present);
  }
  if (name == kNativeCpu) {
    for (const auto& [feature, enabled] : llvm::sys::getHostCPUFeatures()) {
      present[feature] = enabled;
    }
  }

  std::vector<std::string> features;
  for (const auto& [feature, enabled] : present) {
    if (enabled) features.push_back(feature.str());
  }
  absl::c_sort(features);
  return features;
}

std::vector<std::string> Aarch64Features(const llvm::AArch64::CpuInfo& cpu) {
  llvm::AArch64::ExtensionSet extensions;
  extensions.addCPUDefaults(cpu);
  std::vector<std::string> present;
  extensions.toLLVMFeatureList(present);
  std::vector<std::string> features;
  for (const std::string_view feature : kUsedAarch64Features) {
    if (absl::c_linear_search(present, "+" + std::string(feature))) {
      features.emplace_back(feature);
    }
  }
  return features;
}

}  // namespace

std::string HostCpuName() {
  const llvm::StringRef name = llvm::sys::getHostCPUName();
  return IsX86Cpu(name) ? name.str() : "x86-64";
}

std::string LlvmCpuName(std::string_view name) {
  if (name == kNativeCpu) return HostCpuName();
  return std::string(name == kAnyAarch64Cpu ? kGeneric : name);
}

InstructionSet InstructionSetOf(std::string_view name) {
  return FindAarch64Cpu(name) ? InstructionSet::kAarch64 : InstructionSet::kX86;
}

absl::StatusOr<std::vector<std::string>> CpuFeatures(std::string_view name) {
  if (const auto cpu = FindAarch64Cpu(name)) return Aarch64Features(*cpu);
  if (!IsX86Cpu(LlvmCpuName(name))) return UnknownCpu(name);
  return X86Features(name);
}

absl::Status RequireHostInstructionSet(std::string_view name,
                                       std::string_view purpose) {
  const InstructionSet set = InstructionSetOf(name);
  if (set == kHostInstructionSet) return absl::OkStatus();
  return Invalid(name, " is an ", Name(set), " CPU, but ", purpose, " needs ",
                 Name(kHostInstructionSet));
}

}  // namespace polyloom
