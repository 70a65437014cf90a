#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_PROMOTION_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_PROMOTION_H_

// PyTorch's rules for the type of a result.

#include <optional>
#include <string>
#include <utility>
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

// The type of a function of real numbers that takes a `dtype`.
DType FloatType(DType dtype);

// Cast(), but a literal stays a literal, and widening a half is undone.
Tensor Convert(const Tensor& x, DType dtype);
// `x` as a `dtype`, but in float32 if that is a half.
Tensor ComputeAs(const Tensor& x, DType dtype);
// `x` as a function of real numbers takes it.
Tensor AsFloat(const Tensor& x);

// The argument `name`, ready for arithmetic with the arguments `names`.
Tensor Promoted(const Arguments& arguments, const std::string& name,
                const std::vector<std::string>& names);
// The arguments `self` and `other`, ready for arithmetic with each other.
std::pair<Tensor, Tensor> Promoted(const Arguments& arguments);
// The same, for a function of real numbers.
std::pair<Tensor, Tensor> PromotedToFloat(const Arguments& arguments);

// The half that a call gives where it has computed in float32, if any.
std::optional<DType> HalfResultType(const Arguments& arguments);

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_PROMOTION_H_
