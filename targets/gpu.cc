#include "targets/gpu.h"

#include <algorithm>
#include <cstdint>

namespace polyloom {
namespace {

constexpr GpuTarget kGenerations[] = {
    {75, 40, 1024, 64},     // T4
    {80, 108, 2048, 64},    // A100
    {86, 84, 1536, 128},    // A40
    {89, 142, 1536, 128},   // L40
    {90, 132, 2048, 128},   // H100
    {100, 148, 2048, 128},  // B200
    {120, 170, 1536, 128},  // RTX 5090
};

}  // namespace

GpuTarget GpuTarget::ForSm(int sm) {
  GpuTarget target = kGenerations[0];
  for (const GpuTarget& generation : kGenerations) {
    if (generation.sm <= sm) target = generation;
  }
  target.sm = sm;
  return target;
}

// From "Technical Specifications per Compute Capability" in NVIDIA's CUDA C++
// Programming Guide.
int64_t GpuTarget::SharedBytes() const {
  if (sm < 80) return 64 << 10;
  if (sm == 80 || sm == 87) return 163 << 10;
  if (sm >= 90 && sm < 120) return 227 << 10;
  return 99 << 10;
}

int64_t GpuTarget::PortableSharedBytes() const {
  return std::min(SharedBytes(), std::end(kGenerations)[-1].SharedBytes());
}

}  // namespace polyloom
