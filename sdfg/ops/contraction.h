#ifndef POLYLOOM_SDFG_OPS_CONTRACTION_H_
#define POLYLOOM_SDFG_OPS_CONTRACTION_H_

// Sums of products, for the definitions of other operators.

#include <string>
#include <vector>

#include "sdfg/builder/tensor.h"

namespace polyloom::ops {

// NumPy's matmul.
Tensor MatrixProduct(const Tensor& a, const Tensor& b);

// A tensor with one character for each axis.
struct Labelled {
  Tensor tensor;
  std::string labels;
};

// The product of `factors`, from left to right, summed over the labels that
// `result` lacks. A size of 1 broadcasts, and a label that a factor repeats
// takes its diagonal.
Tensor Contract(const std::vector<Labelled>& factors,
                const std::string& result);

}  // namespace polyloom::ops

#endif  // POLYLOOM_SDFG_OPS_CONTRACTION_H_
