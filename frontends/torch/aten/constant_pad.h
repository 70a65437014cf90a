#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_CONSTANT_PAD_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_CONSTANT_PAD_H_

#include "frontends/torch/aten/arguments.h"
#include "sdfg/builder/tensor.h"

namespace polyloom::torch {

// Surrounds `self` with `value`, or with zero if that is None. `pad` holds the
// amounts before and after, from the last axis backward.
Tensor ConstantPad(const Arguments& a);

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_CONSTANT_PAD_H_
