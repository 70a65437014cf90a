// Extremes and searches.

#include <cstdint>
#include <limits>
#include <vector>

#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/ops/rows.h"
#include "sdfg/ops/serial.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

using enum ScalarOp;

// With no more on one side, comparing all pairs in vectors beats sorting.
constexpr int64_t kMostToPair = 128;

Tensor PositionOf(Combiner extreme, const Tensor& stored,
                  const Attributes& attributes) {
  const Tensor x = Cast(stored, Widened(stored.dtype()));
  ASSIGN_OR_RETURN(const auto named, attributes.Get<int64_t>("axis"));
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(named, x.rank()));
  const SymInt& size = x.shape()[axis];
  if (size == 0) return Invalid("the axis is empty");
  const Tensor found = Equal(x, Reduce(extreme, x, {axis})) | IsNan(x);
  return Reduce(
      Combiner::kMin,
      Where(found, Iota(x.builder(), x.shape(), axis), SizeLike(x, size)),
      {axis});
}

}  // namespace

Tensor ArgMax(const Operands& inputs, const Attributes& attributes) {
  return PositionOf(Combiner::kMax, *inputs[0], attributes);
}

Tensor ArgMin(const Operands& inputs, const Attributes& attributes) {
  return PositionOf(Combiner::kMin, *inputs[0], attributes);
}

Tensor SearchSorted(const Operands& inputs, const Attributes& attributes) {
  const Tensor& sorted = *inputs[0];
  const Tensor& x = *inputs[1];
  ASSIGN_OR_RETURN(const auto right, attributes.GetOr<int64_t>("right", 0));
  if (sorted.rank() == 0 || sorted.dtype() != x.dtype() ||
      (sorted.rank() > 1 &&
       (x.rank() == 0 || Then({x.shape().begin(), x.shape().end() - 1},
                              sorted.shape().back()) != sorted.shape()))) {
    return Invalid("cannot search a ", Describe(sorted), " for a ",
                   Describe(x));
  }
  Builder& builder = x.builder();
  const SymInt& size = sorted.shape().back();
  if (size == 0) return Expand(SizeLike(x, 0), x.shape());
  Tensor result = builder.Temporary(DType::kInt64, x.shape());
  RETURN_IF_ERROR(result.status());
  Serial::ForEach(builder, x.shape(), [&](Serial& code, const Indices& place) {
    const Indices row(place.begin(), place.begin() + sorted.rank() - 1);
    const Scalar low = code.Variable("low", Scalar::Index(0));
    const Scalar high = code.Variable("high", Scalar::Index(size));
    code.While(Below(low, high), [&] {
      const SymInt middle =
          code.Subscript((low + high) / Scalar::Index(2), size);
      // NaN lands at the end.
      const Scalar stays_left = Scalar::Apply(
          right != 0 ? kLt : kLe, {x(place), sorted(Then(row, middle))});
      code.Set(high, Select(stays_left, Scalar::Index(middle), high));
      code.Set(low, Select(stays_left, low, Scalar::Index(middle + 1)));
    });
    code.Set(result(place), low);
  });
  return result;
}

Tensor IsIn(const Operands& inputs, const Attributes& /*attributes*/) {
  const Tensor& x = *inputs[0];
  const Tensor& members = *inputs[1];
  if (members.rank() != 1 || members.dtype() != x.dtype()) {
    return Invalid("cannot search a ", Describe(members), " for a ",
                   Describe(x));
  }
  const SymInt& size = members.shape()[0];
  const auto by_pairs = [&](Builder& inner) {
    const Tensor pairs = Equal(Unsqueeze(In(inner, x), -1), In(inner, members));
    return Squeeze(Reduce(Combiner::kMax, pairs, {-1}), {-1});
  };
  const auto by_search = [&](Builder& inner) -> Tensor {
    ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                     TopK({In(inner, members)},
                          {{"axis", 0}, {"count", size}, {"descending", 0}}));
    const Tensor& sorted = results[0];
    const Tensor wanted = In(inner, x);
    // NaNs come last, and would mislead the search.
    constexpr double kLast = std::numeric_limits<double>::infinity();
    const Tensor bounds =
        IsFloat(x.dtype()) ? Where(IsNan(sorted), kLast, sorted) : sorted;
    const Tensor place =
        Minimum(SearchSorted({inner.Materialize(bounds), wanted}, {}),
                SizeLike(wanted, size - 1));
    return Equal(Gather(sorted, {place}), wanted);
  };
  return Either(x.builder(),
                LessEqual(Min(size, Product(x.shape())), kMostToPair), by_pairs,
                by_search);
}

}  // namespace polyloom::ops
