#ifndef POLYLOOM_SDFG_OPS_SOFTMAX_H_
#define POLYLOOM_SDFG_OPS_SOFTMAX_H_

#include "sdfg/builder/tensor.h"

namespace polyloom::ops {

// softmax(x) is terms / sum, where terms is exp(x - shift).
struct SoftmaxParts {
  Tensor shift;
  Tensor terms;
  Tensor sum;
};

// A row that holds only -inf has a shift of 0 and a sum of 1, so that its
// softmax is 0.
SoftmaxParts SafeSoftmaxParts(const Tensor& x, int axis);

}  // namespace polyloom::ops

#endif  // POLYLOOM_SDFG_OPS_SOFTMAX_H_
