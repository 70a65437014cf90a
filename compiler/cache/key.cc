#include "compiler/cache/key.h"

#include <gnu/libc-version.h>
#include <link.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "codegen/library/digest.h"
#include "compiler/cache/tools_digest.h"
#include "compiler/cpu_target.h"
#include "compiler/cuda/gpu.h"
#include "compiler/cuda/nvrtc.h"
#include "compiler/cuda/vendor.h"
#include "compiler/native/host_cpu.h"
#include "sdfg/io/json.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

// If `object` is the one that holds this function, appends the digests of its
// code and constants. Its file would not do: an upgrade may have replaced it.
int DigestIfOurs(dl_phdr_info* object, size_t /*size*/, void* digests) {
  const auto here = reinterpret_cast<uintptr_t>(&DigestIfOurs);
  std::vector<std::string_view> segments;
  bool is_ours = false;
  for (const auto& part : absl::Span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (part.p_type != PT_LOAD || (part.p_flags & PF_W) != 0) continue;
    const uintptr_t start = object->dlpi_addr + part.p_vaddr;
    is_ours |= start <= here && here < start + part.p_memsz;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    segments.emplace_back(reinterpret_cast<const char*>(start), part.p_memsz);
  }
  if (!is_ours) return 0;
  for (const std::string_view segment : segments) {
    *static_cast<std::string*>(digests) += Digest(segment);
  }
  return 1;
}

std::string CompilerIdentity() {
  std::string identity = absl::StrCat(kToolsDigest, gnu_get_libc_version());
  dl_iterate_phdr(DigestIfOurs, &identity);
  return identity;
}

absl::StatusOr<std::string> CpuIdentity(std::string_view cpu) {
  ASSIGN_OR_RETURN(const std::vector<std::string> features, CpuFeatures(cpu));
  ASSIGN_OR_RETURN(const Target target, TargetOfCpu(cpu));
  return absl::StrCat(CpuName(cpu), " ", target.l1_bytes, " ", target.l2_bytes,
                      " ", absl::StrJoin(features, " "));
}

}  // namespace

std::string OriginOf(const Sdfg& sdfg) {
  return Digest(
      ToJson(sdfg, [](const Array& array) { return Digest(array.bytes()); }));
}

absl::StatusOr<std::string> CacheKey(const Sdfg& sdfg,
                                     const CompileOptions& options) {
  return CacheKey(OriginOf(sdfg) + Digest(options.metadata), options);
}

absl::StatusOr<std::string> CacheKey(std::string_view origin,
                                     const CompileOptions& options) {
  static const absl::NoDestructor kCompiler(CompilerIdentity());
  // Taken apart, so that a new option cannot be forgotten here.
  const auto& [target, optimize, float_mode, narrowing, cpu, cpu_features, gpu,
               vendor_libraries, tf32_products, tf32_convolutions, vendor_relu,
               threads, name, metadata, chooser, referee, chooser_identity,
               progress, warn, remark, wants_all_remarks, observe] = options;
  ASSIGN_OR_RETURN(std::string processors, CpuIdentity(cpu));
  absl::StrAppend(&processors, " ", absl::StrJoin(cpu_features, " "));
  if (target == TargetKind::kCuda) {
    ASSIGN_OR_RETURN(const std::string resolved, ResolveGpu(gpu));
    absl::StrAppend(&processors, " ", resolved, " ", vendor_libraries, " ",
                    tf32_products, tf32_convolutions, vendor_relu, " ",
                    NvrtcVersion());
    if (vendor_libraries == VendorLibraries::kWhereInstalled) {
      absl::StrAppend(&processors, " ",
                      IsInstalled(polyloom::gpu::VendorLibrary::kCublasLt),
                      IsInstalled(polyloom::gpu::VendorLibrary::kCudnn));
    }
  }
  return Digest(absl::StrCat(*kCompiler, Digest(origin), Digest(processors),
                             Digest(name), Digest(chooser_identity), " ",
                             target, " ", optimize, " ", float_mode, " ",
                             narrowing.weights, narrowing.compute, " ", threads,
                             " ", wants_all_remarks));
}

}  // namespace polyloom
