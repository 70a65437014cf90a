#ifndef POLYLOOM_PASSES_GPU_GROUP_H_
#define POLYLOOM_PASSES_GPU_GROUP_H_

// What the kernels for fusion groups have in common.

#include <cstddef>
#include <optional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "passes/analysis/nest.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// Nests that become one kernel. A point of `shared` is a *row*: no dependence
// leads from one row to another.
struct Group {
  std::vector<Nest> nests;
  Dimensions shared;
  // The temporaries that nothing outside the group uses.
  std::vector<ContainerId> scratch;
};

// The position of the last nest that has the most points.
size_t Largest(const std::vector<Nest>& nests);

// Whether the accesses of `nest` coalesce best across rows, as those of a sum
// of columns do.
bool IsAcrossRows(const Sdfg& sdfg, const Nest& nest, const Dimensions& shared);

// Adds the registers for a copy of `container` that varies within a row along
// `own`, and returns the access to them. Nothing if there is no room.
using AddRegisters = absl::FunctionRef<std::optional<Memlet>(
    ContainerId container, const Dimensions& own)>;

// Keeps in registers what the group writes and then touches only at the same
// subscripts, and what several of its nests read alike. New nests load the
// latter, and store those of the former that are no scratch.
void HoldInRegisters(const Sdfg& sdfg, Group& group, AddRegisters add);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_GROUP_H_
