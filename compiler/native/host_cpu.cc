#include "compiler/native/host_cpu.h"

#include <string>
#include <string_view>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/status/statusor.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

bool IsKnownCpu(llvm::StringRef name) {
  return llvm::X86::parseArchX86(name, /*Only64Bit=*/true) !=
         llvm::X86::CK_None;
}

}  // namespace

std::string HostCpuName() {
  const llvm::StringRef name = llvm::sys::getHostCPUName();
  return IsKnownCpu(name) ? name.str() : "x86-64";
}

absl::StatusOr<std::vector<std::string>> CpuFeatures(std::string_view name) {
  const std::string cpu =
      name == kNativeCpu ? HostCpuName() : std::string(name);
  if (!IsKnownCpu(cpu)) {
    llvm::SmallVector<llvm::StringRef> known;
    llvm::X86::fillValidCPUArchList(known, /*Only64Bit=*/true);
    return Invalid("unknown CPU '", name, "'; use ", kNativeCpu,
                   " or one of: ", llvm::join(known, ", "));
  }

  llvm::SmallVector<llvm::StringRef> listed;
  llvm::X86::getFeaturesForCPU(cpu, listed);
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

}  // namespace polyloom
