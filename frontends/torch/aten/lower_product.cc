// Small products of vectors.

#include <cstdint>
#include <vector>

#include "frontends/torch/aten/formulas.h"
#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

Tensor Outer(const Arguments& a) {
  return Times(Unsqueeze(Promoted(a, "self", {"self", "vec2"}), -1),
               Promoted(a, "vec2", {"self", "vec2"}));
}

Tensor CrossAlong(const Arguments& a, int axis) {
  // The components from `steps` further on.
  const auto turned = [&](const Tensor& x, int64_t steps) -> Tensor {
    if (axis >= x.rank() || x.shape()[axis] != 3) {
      return Invalid("the vectors must have 3 components");
    }
    return a.builder().Compute(x.shape(), [&](Indices indices) {
      indices[axis] = Mod(indices[axis] + steps, 3);
      return x(indices);
    });
  };
  const auto [x, y] = Promoted(a);
  return turned(x, 1) * turned(y, 2) - turned(x, 2) * turned(y, 1);
}

// Without `dim`, takes the first axis of size 3.
Tensor Cross(const Arguments& a) {
  if (a.has("dim")) {
    ASSIGN_OR_RETURN(const int axis, Dim(a));
    return CrossAlong(a, axis);
  }
  const Shape shape = a.self().shape();
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis].Bounds().Contains(3)) return CrossAlong(a, axis);
  }
  return Invalid("no axis has size 3");
}

Tensor Trace(const Arguments& a) {
  const Tensor x = a.self();
  if (x.rank() != 2) return Invalid("it takes a matrix");
  const Tensor diagonal =
      a.builder().Compute({Min(x.shape()[0], x.shape()[1])},
                          [&](const Indices& i) { return x({i[0], i[0]}); });
  return Squeeze(
      Sum(IsFloat(x.dtype()) ? diagonal : Cast(diagonal, DType::kInt64), {0}),
      {0});
}

}  // namespace

std::vector<Lowering> ProductLowerings() {
  return {
      {"outer ger", "Tensor self, Tensor vec2", Outer},
      {"cross", "Tensor self, Tensor other, int? dim=None", Cross},
      {"linalg_cross", "Tensor self, Tensor other, int dim=-1", Cross},
      {"trace", kUnary, Trace},
  };
}

}  // namespace polyloom::torch
