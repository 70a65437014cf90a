#ifndef POLYLOOM_COMPILER_PROFILE_COUNT_WORK_H_
#define POLYLOOM_COMPILER_PROFILE_COUNT_WORK_H_

#include "absl/types/span.h"
#include "sdfg/sdfg.h"

namespace polyloom {

struct CountedWork {
  // Arithmetic on floats. A multiply-add is two, and a call of libm one. A dot
  // product of words counts as the one multiply-add whose time it takes.
  double flops = 0;
  double float64_flops = 0;  // Of those.
  // What each call has to move, if it reads and writes each element just once.
  double bytes = 0;
  double weight_bytes = 0;  // Of those, the constants.
};

// The work of one call of `node` for each of `calls`, or of a single one if
// there are none. A symbol that is not bound has its typical value.
//
// Loops are counted exactly where their bounds take up to some 100,000 forms,
// and from a sample beyond that. A branch on data counts its cheaper arm, and
// a while one round. A container's elements are the fewer of its accesses and
// of the box around its subscripts.
CountedWork CountWork(const Sdfg& sdfg, const Node& node,
                      absl::Span<const Bindings> calls);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_PROFILE_COUNT_WORK_H_
