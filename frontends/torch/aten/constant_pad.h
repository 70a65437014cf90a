#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_CONSTANT_PAD_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_CONSTANT_PAD_H_

#include "absl/status/statusor.h"
#include "frontends/torch/aten/arguments.h"
#include "sdfg/builder/tensor.h"

namespace polyloom::torch {

struct Padding {
  Shape before;
  Shape after;
};

// `amounts` holds those before and after, from the last axis backward.
absl::StatusOr<Padding> PaddingOf(const Tensor& x, Shape amounts);

// Surrounds `self` with `value`, or with zero if that is None, by `pad`.
Tensor ConstantPad(const Arguments& a);

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_CONSTANT_PAD_H_
