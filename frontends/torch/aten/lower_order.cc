// Extremes, sorting and searching. Of equal elements the first comes first.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "frontends/torch/aten/formulas.h"
#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/checked_index.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

// What an operator runs along: the axis `dim` of `self`, or else all elements.
struct Rows {
  Tensor x;
  int64_t axis;

  const SymInt& size() const { return x.shape()[axis]; }

  Tensor At(const Tensor& positions) const {
    return CallOne("gather_elements", {x, positions}, {{"axis", axis}});
  }

  Results First(const SymInt& count, bool descending) const {
    return Call("top_k", {x},
                {{"axis", axis},
                 {"count", count},
                 {"descending", int64_t{descending}}});
  }
};

absl::StatusOr<Rows> RowsOf(const Arguments& a) {
  if (!a.has("dim")) return Rows{Flat(a.self()), 0};
  ASSIGN_OR_RETURN(const int axis, Dim(a));
  return Rows{AtLeast1d(a.self()), axis};
}

// Gives `result`, which has one element for each row, the reduction's shape.
Tensor Reduced(const Arguments& a, const Rows& rows, const Tensor& result) {
  const int rank = a.self().rank();
  if (rank == 0 || !a.flag("keepdim")) return Squeeze(result, {rows.axis});
  return a.has("dim") ? result : Reshape(result, Shape(rank, 1));
}

absl::Status RequireElements(const Arguments& a, const Rows& rows) {
  return Require(a.builder(), LessEqual(1, rows.size()), "the axis is empty");
}

Tensor PositionOf(std::string_view op, const Arguments& a) {
  ASSIGN_OR_RETURN(const Rows rows, RowsOf(a));
  RETURN_IF_ERROR(RequireElements(a, rows));
  return Reduced(a, rows, CallOne(op, {rows.x}, {{"axis", rows.axis}}));
}

Results Extreme(std::string_view op, const Arguments& a) {
  ASSIGN_OR_RETURN(const Rows rows, RowsOf(a));
  const Tensor values = CallOne(
      op, {rows.x}, {{"axes", Axes{rows.axis}}, {"keep_axes", int64_t{1}}});
  return std::vector{Reduced(a, rows, values),
                     PositionOf(absl::StrCat("arg_", op), a)};
}

Results Sorted(const Arguments& a) {
  ASSIGN_OR_RETURN(const Rows rows, RowsOf(a));
  const SymInt count = a.has("k") ? a.size("k") : rows.size();
  RETURN_IF_ERROR(Require(a.builder(), InRange(count, 0, rows.size() + 1),
                          "k is out of range"));
  ASSIGN_OR_RETURN(
      std::vector<Tensor> results,
      rows.First(count, a.flag(a.has("largest") ? "largest" : "descending")));
  if (a.self().rank() == 0) {
    for (Tensor& result : results) result = Squeeze(result, {0});
  }
  return results;
}

template <int kResult>
Tensor SortResult(const Arguments& a) {
  ASSIGN_OR_RETURN(const std::vector<Tensor> results, Sorted(a));
  return results[kResult];
}

// The element of each row that a sort would put at `rank`, and its position.
Results OfRank(const Arguments& a, const Rows& rows, const Tensor& rank) {
  Shape shape = rows.x.shape();
  shape[rows.axis] = 1;
  const Tensor positions = CallOne(
      "position_of_rank", {rows.x, Expand(rank, shape)}, {{"axis", rows.axis}});
  return std::vector{Reduced(a, rows, rows.At(positions)),
                     Reduced(a, rows, positions)};
}

Results KthValue(const Arguments& a) {
  ASSIGN_OR_RETURN(const Rows rows, RowsOf(a));
  const SymInt k = a.size("k");
  RETURN_IF_ERROR(Require(a.builder(), InRange(k, 1, rows.size() + 1),
                          "k is out of range"));
  return OfRank(a, rows, SizeLike(rows.x, k - 1));
}

// The lower of two. A row with NaN gives the first NaN, unless `kSkipsNan`.
template <bool kSkipsNan>
Results Median(const Arguments& a) {
  ASSIGN_OR_RETURN(const Rows rows, RowsOf(a));
  RETURN_IF_ERROR(RequireElements(a, rows));
  const Tensor numbers = Sum(Cast(~IsNan(rows.x), DType::kInt64), {rows.axis});
  Tensor rank = (numbers - 1.0) / 2.0;
  if (!kSkipsNan) {
    rank = Where(numbers < SizeLike(numbers, rows.size()), numbers, rank);
  }
  return OfRank(a, rows, rank);
}

Tensor Search(const Arguments& a, const std::string& sequence) {
  Tensor sorted = Promoted(a, sequence, {sequence, "self"});
  if (sorted.rank() == 0) return Invalid("the sequence has no axis");
  if (a.has("sorter")) {
    sorted = Rows{sorted, -1}.At(CheckedIndex(
        a.tensor("sorter"), sorted.shape().back(), Negative::kRefused));
  }
  const bool right =
      a.has("side") ? a.text("side") == "right" : a.flag("right");
  const Tensor positions = CallOne(
      "search_sorted", {sorted, Promoted(a, "self", {sequence, "self"})},
      {{"right", int64_t{right}}});
  return a.flag("out_int32") ? Cast(positions, DType::kInt32) : positions;
}

}  // namespace

std::vector<Lowering> OrderLowerings() {
  constexpr std::string_view kReducing =
      "Tensor self, int? dim=None, bool keepdim=False";
  constexpr std::string_view kSorting =
      "Tensor self, bool? stable=None, int dim=-1, bool descending=False";
  return {
      {"argmax", kReducing,
       +[](const Arguments& a) { return PositionOf("arg_max", a); }},
      {"argmin", kReducing,
       +[](const Arguments& a) { return PositionOf("arg_min", a); }},
      {"max.dim", kReducing,
       +[](const Arguments& a) { return Extreme("max", a); }},
      {"min.dim", kReducing,
       +[](const Arguments& a) { return Extreme("min", a); }},

      {"sort sort.stable", kSorting, Sorted},
      {"argsort argsort.stable", kSorting, SortResult<1>},
      {"msort", "Tensor self, int dim=0, bool descending=False", SortResult<0>},
      {"topk",
       "Tensor self, SymInt k, int dim=-1, bool largest=True, bool sorted=True",
       Sorted},
      {"kthvalue", "Tensor self, SymInt k, int dim=-1, bool keepdim=False",
       KthValue},
      {"median median.dim", kReducing, Median<false>},
      {"nanmedian nanmedian.dim", kReducing, Median<true>},

      {"searchsorted.Tensor searchsorted.Scalar",
       "Tensor sorted_sequence, Tensor self, bool out_int32=False, "
       "bool right=False, str? side=None, Tensor? sorter=None",
       +[](const Arguments& a) { return Search(a, "sorted_sequence"); }},
      {"bucketize.Tensor bucketize.Scalar",
       "Tensor self, Tensor boundaries, bool out_int32=False, bool right=False",
       +[](const Arguments& a) { return Search(a, "boundaries"); }},
  };
}

}  // namespace polyloom::torch
