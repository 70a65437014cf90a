// Range, whose length may follow from sizes or from data.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/computed_length.h"
#include "frontends/onnx/lowering/fold.h"
#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

absl::StatusOr<SymInt> CountSteps(const Arguments& a) {
  if (!IsFloat(a.x().dtype())) {
    ASSIGN_OR_RETURN(const SymInt start, a.KnownSize("start"));
    ASSIGN_OR_RETURN(const SymInt limit, a.KnownSize("limit"));
    ASSIGN_OR_RETURN(const int64_t delta, a.KnownInt("delta"));
    return Max(CeilDiv(limit - start, delta), 0);
  }
  ASSIGN_OR_RETURN(const double start, a.KnownReal("start"));
  ASSIGN_OR_RETURN(const double delta, a.KnownReal("delta"));
  const absl::StatusOr<double> limit = a.KnownReal("limit");
  if (!limit.ok()) {  // It may be a size.
    const Tensor steps = Elementwise(
        ScalarOp::kCeil, {(Reshape(a["limit"], {}) - start) / delta});
    const auto count = AsSize(Cast(steps, DType::kInt64).element());
    if (!steps.ok() || !count) return limit.status();
    return Max(*count, 0);
  }
  const double count = std::ceil((*limit - start) / delta);
  if (!(std::abs(count) < 0x1p62)) return Invalid("the range never ends");
  return std::max<int64_t>(std::llround(count), 0);
}

Tensor KnownRange(const Arguments& a) {
  ASSIGN_OR_RETURN(const SymInt count, CountSteps(a));
  const DType dtype = a.x().dtype();
  if (!IsFloat(dtype)) {
    ASSIGN_OR_RETURN(const SymInt start, a.KnownSize("start"));
    ASSIGN_OR_RETURN(const int64_t delta, a.KnownInt("delta"));
    return a.builder().Compute({count}, [&](const Indices& i) {
      return ops::Count(start + i[0] * delta, dtype);
    });
  }
  ASSIGN_OR_RETURN(const double start, a.KnownReal("start"));
  ASSIGN_OR_RETURN(const double delta, a.KnownReal("delta"));
  const Tensor steps = Cast(Iota(a.builder(), {count}, 0), DType::kFloat64);
  return Cast(steps * delta + start, dtype);
}

Tensor ComputedRange(const Arguments& a) {
  const DType dtype = a.x().dtype();
  const DType wide = IsFloat(dtype) ? DType::kFloat64 : DType::kInt64;
  const auto number = [&](std::string_view input) {
    return Cast(OneNumber(a, input), wide);
  };
  const Tensor steps =
      Cast(number("limit") - number("start"), DType::kFloat64) /
      Cast(number("delta"), DType::kFloat64);
  ASSIGN_OR_RETURN(
      const SymInt count,
      MeasureLength(a, Relu(Elementwise(ScalarOp::kCeil, {steps}))));
  const Tensor position = Cast(Iota(a.builder(), {count}, 0), wide);
  return Cast(position * number("delta") + number("start"), dtype);
}

Tensor Range(Arguments& a) {
  a.Ignore("stash_type");
  Tensor known = KnownRange(a);
  const bool needs_data = absl::IsUnimplemented(known.status()) &&
                          !a.evaluator().assumptions().is_revised();
  return needs_data && a.Wants(0) ? ComputedRange(a) : known;
}

}  // namespace

std::vector<Lowering> RangeLowerings() {
  return {{"Range", 11, "start limit delta", Range}};
}

}  // namespace polyloom::onnx
