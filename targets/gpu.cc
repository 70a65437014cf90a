#include "targets/gpu.h"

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

}  // namespace polyloom
