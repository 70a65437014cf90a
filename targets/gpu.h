#ifndef POLYLOOM_TARGETS_GPU_H_
#define POLYLOOM_TARGETS_GPU_H_

#include <cstdint>

#include "sdfg/symbolic/sym_int.h"

namespace polyloom {

inline constexpr int64_t kWarpSize = 32;

// A warp's instruction that adds a product of two matrices of halves to one of
// float32. A lane holds two neighbouring results in each of two rows.
//
// A map of Schedule::kMatrix repeats it. Its dimensions are the repeats along
// the rows, an even number of them along the columns, the slot of a result in
// its lane, and the term. Its one tasklet is
//   sum[...] += float32(of_row[...]) * float32(of_column[...])
// with both operands in shared memory. There, runs of 8 terms, or else of 8
// rows or columns, are contiguous and aligned.
struct MatrixInstruction {
  static constexpr int kFirstSm = 80;
  static constexpr int64_t kTerms = 16;
  static constexpr int64_t kSlots = 4;
  static constexpr int64_t kLanesOfRow = 4;

  // Who holds this one of the 16x8 results.
  static SymInt Lane(const SymInt& row, const SymInt& column) {
    return Mod(row, 8) * kLanesOfRow + FloorDiv(column, 2);
  }
  static SymInt Slot(const SymInt& row, const SymInt& column) {
    return FloorDiv(row, 8) * 2 + Mod(column, 2);
  }
};

// All that the passes know of a GPU. It guides choices only: a kernel stays
// within what every CUDA device with its instructions allows.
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

  bool operator==(const GpuTarget&) const = default;
};

}  // namespace polyloom

#endif  // POLYLOOM_TARGETS_GPU_H_
