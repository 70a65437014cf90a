#include "frontends/torch/aten/true_positions.h"

#include <string>
#include <vector>

#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {

Results TruePositions(const Tensor& mask) {
  RETURN_IF_ERROR(mask.status());
  Builder& builder = mask.builder();
  const Tensor keeps = Cast(mask, DType::kBool);
  const SymInt size = Product(mask.shape());
  const Tensor ones = Cast(Reshape(keeps, {size}), DType::kInt64);
  ASSIGN_OR_RETURN(const SymInt count,
                   builder.Measure(Squeeze(Sum(ones, {0}), {0}), 0, size));
  // What is not kept goes to -1, and so nowhere.
  const Tensor ranks =
      CallOne("scan", {ones}, {{"axis", 0}, {"combiner", std::string("add")}});
  const Tensor places = Reshape(ranks * ones - 1, mask.shape());
  std::vector<Tensor> positions;
  for (int axis = 0; axis < mask.rank(); ++axis) {
    positions.push_back(builder.Temporary(DType::kInt64, {count}));
    RETURN_IF_ERROR(
        Scatter(positions.back(), {places}, Iota(builder, mask.shape(), axis)));
  }
  return positions;
}

}  // namespace polyloom::torch
