#ifndef POLYLOOM_FRONTENDS_ONNX_LOWERING_COMPUTED_LENGTH_H_
#define POLYLOOM_FRONTENDS_ONNX_LOWERING_COMPUTED_LENGTH_H_

// Lengths that a call computes from data, and on which the model puts no bound.
// The IR needs one, since it sets memory aside before the call starts.

#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/assumptions.h"
#include "sdfg/sdfg.h"

namespace polyloom::onnx {

// A symbol for `length`, a whole float64 of rank 0, which is that of the node's
// result. A call fails if it exceeds the user's bound, or else the default one.
absl::StatusOr<SymInt> MeasureLength(const Arguments& a, const Tensor& length);

// Lowers the default bound until the tensors of `sdfg` that grow with it are
// affordable.
void FitDefaultBound(const Sdfg& sdfg, Assumptions& assumptions);

}  // namespace polyloom::onnx

#endif  // POLYLOOM_FRONTENDS_ONNX_LOWERING_COMPUTED_LENGTH_H_
