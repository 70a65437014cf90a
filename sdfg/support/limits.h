// What a graph may not exceed; docs/limits.md lists these for users. Past them,
// a small file could cost any amount of time, memory or stack.

#ifndef POLYLOOM_SDFG_SUPPORT_LIMITS_H_
#define POLYLOOM_SDFG_SUPPORT_LIMITS_H_

#include <cstddef>
#include <string_view>

#include "absl/status/status.h"
#include "sdfg/support/status.h"

namespace polyloom {

// Of a model's own tensors, as in PyTorch and NumPy.
inline constexpr size_t kMostModelAxes = 64;
// An operator may give each of those a second one.
inline constexpr size_t kMostAxes = 2 * kMostModelAxes;
// Of maps, loops and branches.
inline constexpr int kDeepestNodes = 200;
// Of the operations in one formula, whose destructor recurses.
inline constexpr int kDeepestScalar = 10000;

// What multiplying two symbolic integers out may give.
inline constexpr size_t kMostProductTerms = 1024;
inline constexpr size_t kMostFactors = 2 * kMostAxes;
// Of one //, %, min or max with its operands, written out.
inline constexpr size_t kMostAtoms = 1 << 15;
inline constexpr int kDeepestAtom = 200;

// Follows "a size" or "an expression" that is not valid().
inline constexpr std::string_view kWhyInvalid =
    " overflows or divides by zero, or is too complex";

inline absl::Status CheckRank(size_t rank, size_t most = kMostAxes) {
  if (rank <= most) return absl::OkStatus();
  return Unsupported("there are ", rank, " axes, and the limit is ", most);
}

inline absl::Status CheckModelRank(size_t rank) {
  return CheckRank(rank, kMostModelAxes);
}

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_SUPPORT_LIMITS_H_
