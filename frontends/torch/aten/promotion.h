#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_PROMOTION_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_PROMOTION_H_

// PyTorch's rules for the type of a result.

#include <string>
#include <vector>

#include "frontends/torch/aten/arguments.h"
#include "sdfg/builder/tensor.h"
#include "sdfg/dtype.h"

namespace polyloom::torch {

// torch.promote_types
DType PromoteTypes(DType a, DType b);

// torch.result_type of those of the arguments `names` that are not None.
DType ResultType(const Arguments& arguments,
                 const std::vector<std::string>& names);

// The type in which a function of real numbers takes a `dtype`.
DType FloatType(DType dtype);

// Cast(), but a literal stays a literal.
Tensor Convert(const Tensor& x, DType dtype);

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_PROMOTION_H_
