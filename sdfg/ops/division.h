#ifndef POLYLOOM_SDFG_OPS_DIVISION_H_
#define POLYLOOM_SDFG_OPS_DIVISION_H_

// Division as the languages of models define it.

#include "absl/status/status.h"
#include "sdfg/builder/tensor.h"

namespace polyloom::ops {

// Makes a call fail if x / y would divide an integer by zero.
absl::Status CheckDivisor(const Tensor& x, const Tensor& y);

// The remainder that has the sign of `y`, as in Python. A zero keeps the sign
// of `x`.
Tensor FlooredRemainder(const Tensor& x, const Tensor& y);

}  // namespace polyloom::ops

#endif  // POLYLOOM_SDFG_OPS_DIVISION_H_
