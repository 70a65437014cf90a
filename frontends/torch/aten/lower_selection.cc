// Operators for which values decide the size of the result.

#include <vector>

#include "frontends/torch/aten/formulas.h"
#include "frontends/torch/aten/lowering.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/formulas.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

Results NonzeroByAxis(const Arguments& a) {
  return ops::TruePositions(
      AtLeast1d(a.tensor(a.has("self") ? "self" : "condition")));
}

Tensor Nonzero(const Arguments& a) {
  ASSIGN_OR_RETURN(std::vector<Tensor> columns, NonzeroByAxis(a));
  for (Tensor& column : columns) column = Unsqueeze(column, 1);
  return Slice(Concatenate(columns, 1), 1, 0, a.self().rank());
}

Tensor MaskedSelect(const Arguments& a) {
  const Tensor x = AtLeast1d(a.self());
  const Tensor mask = a.tensor("mask");
  ASSIGN_OR_RETURN(const Shape shape, BroadcastShapes(x.shape(), mask.shape()));
  ASSIGN_OR_RETURN(const Subscripts kept,
                   ops::TruePositions(Expand(mask, shape)));
  return Gather(Expand(x, shape), kept);
}

Tensor Ramp(const Tensor& like) {
  return Iota(like.builder(), like.shape(), 0);
}

// The first element of each run of equal ones, the run of each element, and
// the length of each run.
Results Runs(const Tensor& x) {
  const Tensor starts = Equal(Ramp(x), 0) | ~Equal(x, Gather(x, {Ramp(x) - 1}));
  ASSIGN_OR_RETURN(const Subscripts first, ops::TruePositions(starts));
  const Tensor next = Ramp(first[0]) + 1;
  const Tensor end = Where(next < SizeLike(x, next.shape()[0]),
                           Gather(first[0], {next}), SizeLike(x, x.shape()[0]));
  return std::vector{Gather(x, first),
                     Scan(Cast(starts, DType::kInt64), 0, "add") - 1,
                     end - first[0]};
}

// What was not asked for is empty.
Results Requested(const Arguments& a, std::vector<Tensor> results) {
  const Tensor empty = a.builder().Fill({0}, Literal::Int(DType::kInt64, 0));
  results[1] = Reshape(results[1], a.self().shape());
  if (!a.flag("return_inverse")) results[1] = empty;
  if (!a.flag("return_counts")) results[2] = empty;
  return results;
}

Results UniqueConsecutive(const Arguments& a) {
  if (a.has("dim")) return Unsupported("the argument dim is not supported");
  ASSIGN_OR_RETURN(const std::vector<Tensor> runs, Runs(Flat(a.self())));
  return Requested(a, runs);
}

// PyTorch sorts whether or not it is asked to.
Results Unique(const Arguments& a) {
  const Tensor x = Flat(a.self());
  ASSIGN_OR_RETURN(
      const std::vector<Tensor> sorted,
      Call("top_k", {x},
           {{"axis", 0}, {"count", x.shape()[0]}, {"descending", 0}}));
  ASSIGN_OR_RETURN(std::vector<Tensor> runs, Runs(sorted[0]));
  const Tensor inverse = a.builder().Temporary(DType::kInt64, x.shape());
  RETURN_IF_ERROR(Scatter(inverse, {sorted[1]}, runs[1]));
  runs[1] = inverse;
  return Requested(a, runs);
}

// Each position of `repeats`, as often as it says. Nothing bounds their sum, so
// it has to be given.
Tensor RepeatedPositions(const Arguments& a, const Tensor& repeats) {
  if (!a.has("output_size")) {
    return Unsupported("with repeats in a tensor, it needs output_size");
  }
  Builder& builder = a.builder();
  const SymInt size = a.size("output_size");
  const Tensor counts = Cast(repeats, DType::kInt64);
  RETURN_IF_ERROR(builder.Require(counts >= 0, "repeats must not be negative"));
  RETURN_IF_ERROR(
      builder.Require(Equal(Sum(counts, {0}), SizeLike(counts, size)),
                      "repeats must add up to output_size"));
  return CallOne("search_sorted",
                 {Scan(counts, 0, "add"), Iota(builder, {size}, 0)},
                 {{"right", 1}});
}

Tensor RepeatSlices(const Arguments& a) {
  const Tensor x = a.has("dim") ? AtLeast1d(a.self()) : Flat(a.self());
  ASSIGN_OR_RETURN(const int axis, a.has("dim") ? Dim(a) : 0);
  const Tensor repeats = Expand(a.tensor("repeats"), {x.shape().at(axis)});
  return CallOne("gather", {x, RepeatedPositions(a, repeats)},
                 {{"axis", axis}});
}

}  // namespace

std::vector<Lowering> SelectionLowerings() {
  return {
      {"nonzero argwhere", kUnary, Nonzero},
      {"nonzero_numpy", kUnary, NonzeroByAxis},
      {"where", "Tensor condition", NonzeroByAxis},
      {"masked_select", "Tensor self, Tensor mask", MaskedSelect},
      {"_unique _unique2",
       "Tensor self, bool sorted=True, bool return_inverse=False, "
       "bool return_counts=False",
       Unique},
      {"unique_consecutive",
       "Tensor self, bool return_inverse=False, bool return_counts=False, "
       "int? dim=None",
       UniqueConsecutive},
      {"repeat_interleave.Tensor", "Tensor repeats, SymInt? output_size=None",
       +[](const Arguments& a) {
         const Tensor repeats = a.tensor("repeats");
         return Cast(RepeatedPositions(a, repeats), repeats.dtype());
       }},
      {"repeat_interleave.self_Tensor",
       "Tensor self, Tensor repeats, int? dim=None, SymInt? output_size=None",
       RepeatSlices},
  };
}

}  // namespace polyloom::torch
