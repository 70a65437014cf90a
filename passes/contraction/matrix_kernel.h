#ifndef POLYLOOM_PASSES_CONTRACTION_MATRIX_KERNEL_H_
#define POLYLOOM_PASSES_CONTRACTION_MATRIX_KERNEL_H_

// The terms of a register tile, in a matrix instruction.

#include <cstdint>
#include <vector>

#include "passes/contraction/axis.h"
#include "passes/contraction/contraction.h"
#include "passes/polyhedral/loop_plan.h"

namespace polyloom {

// Appends terms of zeros to the last dimension, up to a multiple of `unit`. The
// term is a dot product.
void PadTerms(Contraction& contraction, int64_t unit);

struct MatrixSide {
  Axis axis;
  int64_t repeats;  // 0 if the plan has a loop over them.
};

// The map that runs `step` on one tile, for a block of `terms`, of which an
// instruction takes `k`.
Kernel MatrixKernel(const Sdfg& sdfg, const Nest& step, const MatrixSide& rows,
                    const MatrixSide& columns, const std::vector<Axis>& terms,
                    int64_t k);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_MATRIX_KERNEL_H_
