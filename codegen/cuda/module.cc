#include "codegen/cuda/module.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codegen/c/escape.h"
#include "codegen/c/function.h"
#include "codegen/cuda/device_cuh.h"
#include "codegen/cuda/driver_c.h"
#include "codegen/cuda/flags_cuh.h"
#include "codegen/cuda/gpu_c.h"
#include "codegen/cuda/kernel.h"
#include "codegen/library/execute.h"
#include "codegen/library/kernel_text.h"
#include "codegen/library/source.h"
#include "sdfg/support/status.h"
#include "targets/gpu.h"

namespace polyloom::cuda {
namespace {

// From "Technical Specifications per Compute Capability" in NVIDIA's CUDA C++
// Programming Guide.
constexpr int64_t kMostThreads = 1024;
constexpr int64_t kMostLocalBytes = int64_t{512} << 10;
constexpr int64_t kMostParameters = 4096 / 8;

absl::Status CheckLimit(int64_t used, int64_t most, std::string_view what) {
  if (used <= most) return absl::OkStatus();
  return Unsupported("a kernel needs ", used, " ", what, "; the limit is ",
                     most);
}

absl::Status CheckShape(const KernelShape& shape, int architecture) {
  if (!shape.blocks.valid()) return Unsupported("a kernel's grid overflows");
  RETURN_IF_ERROR(CheckLimit(shape.threads, kMostThreads, "threads a block"));
  RETURN_IF_ERROR(CheckLimit(
      shape.shared_bytes, GpuTarget::ForSm(architecture).SharedBytes(),
      absl::StrCat("bytes of shared memory on sm_", architecture)));
  return CheckLimit(shape.local_bytes, kMostLocalBytes, "bytes a thread");
}

}  // namespace

Module::Module(Options options, std::string prefix)
    : options_(std::move(options)),
      prefix_(std::move(prefix)),
      prelude_(options_.strict ? c::Dialect::kStrictCuda : c::Dialect::kCuda) {}

absl::StatusOr<Launch> Module::Add(const Sdfg& sdfg, const Node& node) {
  const KernelShape shape = ShapeOf(sdfg, node);
  RETURN_IF_ERROR(CheckShape(shape, options_.architecture));
  c::Function anonymous(sdfg, prelude_,
                        {.strict = options_.strict, .anonymous = true});
  const std::string resources = absl::StrCat(
      shape.threads, ", ", shape.shared_bytes, ", ", shape.has_loader);
  PrintedKernel printed = PrintKernel(anonymous, node, options_.most_blocks);
  const std::string text = resources + printed.text;
  is_specific_ |= shape.is_specific;
  Launch launch = {.blocks = Min(shape.blocks, options_.most_blocks),
                   .tensor_maps = std::move(printed.tensor_maps),
                   .containers = anonymous.free_containers(),
                   .symbols = anonymous.free_symbols()};
  RETURN_IF_ERROR(
      CheckLimit(std::ssize(launch.containers) + std::ssize(launch.symbols),
                 kMostParameters, "parameters"));

  const auto [entry, is_new] =
      positions_.try_emplace(text, static_cast<int>(positions_.size()));
  launch.kernel = entry->second;
  if (!is_new) return launch;
  const std::string name = absl::StrCat(prefix_, "kernel_", launch.kernel);
  for (const std::string& comment : library::LocationComments(node)) {
    absl::StrAppend(&kernels_, comment, "\n");
  }
  c::Function named(sdfg, prelude_, {.strict = options_.strict});
  // Without the second bound, ptxas would spill to fit one more block.
  absl::StrAppend(&kernels_, library::kGpuKernelStart, "__launch_bounds__(",
                  shape.threads, ", 1) ", name,
                  PrintKernel(named, node, options_.most_blocks).text);
  table_.Line("PL_KERNEL(", name, ", ", resources, "),");
  return launch;
}

int Module::AddTrap(const Sdfg& sdfg) {
  const int kernel = static_cast<int>(positions_.size());
  const std::string name = absl::StrCat(prefix_, "trap_", kernel);
  positions_[name] = kernel;
  // It does none of the model's work, so it does not start as those do.
  absl::StrAppend(&kernels_, "extern \"C\" __global__ void\n", name,
                  "(const bool* arena) {\n  pl_take_turn();\n");
  for (const ContainerId id : sdfg.Faults()) {
    absl::StrAppend(&kernels_, "  if (arena[",
                    sdfg[id].layout.arena_offset.value_or(0), "]) pl_trap(",
                    c::StringLiteral(sdfg[id].name), ");\n");
  }
  absl::StrAppend(&kernels_, "}\n\n");
  table_.Line("PL_KERNEL(", name, ", 1, 0, 0),");
  return kernel;
}

std::string Module::Architecture() const {
  return absl::StrCat("sm_", options_.architecture, is_specific_ ? "a" : "");
}

std::string Module::DeviceSource() const {
  return absl::StrCat("#define PL_STARTS_EARLY ", options_.starts_early, "\n\n",
                      kDeviceCuh, "\n", prelude_.text(), kernels_);
}

std::string Module::AnonymousSource() const {
  std::vector<std::string_view> texts(positions_.size());
  for (const auto& [text, position] : positions_) texts[position] = text;
  return absl::StrCat(options_.starts_early, kDeviceCuh, prelude_.text(),
                      absl::StrJoin(texts, ""));
}

std::string Module::HostSource() const {
  return absl::StrCat(
      kDriverC, "\n", kGpuC, "\nstatic const pl_kernel pl_kernels[] = {\n",
      table_.text(), "    {0, 0, 0, 0, 0}};\n",
      "static const pl_module pl_the_module = {pl_kernels, ", positions_.size(),
      ", \"", Architecture(), "\", ", options_.starts_early, "};\n\n");
}

std::string Module::Standalone(std::string_view host) const {
  return absl::StrCat(
      "// Generated by Polyloom. To build it:\n", "//   nvcc ",
      is_specific_
          ? absl::StrCat("-arch=compute_", options_.architecture, "a -code=")
          : "-arch=",
      Architecture(), " -c FILE\n\n", kFlagsCuh, library::Section("Kernels"),
      DeviceSource(), "#ifndef __CUDA_ARCH__\n", host, "\n#endif\n");
}

}  // namespace polyloom::cuda
