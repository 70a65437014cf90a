#ifndef POLYLOOM_TARGETS_GPU_H_
#define POLYLOOM_TARGETS_GPU_H_

#include <cstdint>

namespace polyloom {

inline constexpr int64_t kWarpSize = 32;

// All that the passes know of a GPU. Apart from its instructions and its shared
// memory, which follow from `sm`, it only guides choices.
struct GpuTarget {
  int sm = 90;  // The compute capability, as in sm_90.
  int64_t multiprocessors = 132;
  // Of one multiprocessor.
  int64_t resident_threads = 2048;
  int64_t float32_lanes = 128;

  // The flagship of the newest generation that is no newer than `sm`.
  static GpuTarget ForSm(int sm);

  // How many threads fill the device.
  int64_t Capacity() const { return multiprocessors * resident_threads; }
  // The most that a block may have.
  int64_t SharedBytes() const;
  // The same on each later GPU too, where code for this one also runs.
  int64_t PortableSharedBytes() const;

  bool operator==(const GpuTarget&) const = default;
};

}  // namespace polyloom

#endif  // POLYLOOM_TARGETS_GPU_H_
