#include "frontends/onnx/lowering/computed_length.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"
#include "sdfg/validate/measured_sizes.h"

namespace polyloom::onnx {
namespace {

constexpr int64_t kLeastBound = 1024;
// For one tensor, at the typical sizes of the inputs. A call touches only the
// pages that its own length needs.
constexpr int64_t kAffordableBytes = int64_t{1} << 28;

int64_t LargestTensor(const Sdfg& sdfg, const MeasuredSizes& sizes) {
  int64_t largest = 0;
  for (const Container& container : sdfg.containers()) {
    if (!sizes.AreUsedBy(container.ByteCount())) continue;
    const SymInt bytes = sizes.MostBytes(container);
    largest =
        std::max(largest, bytes.valid() ? Typical(bytes) : Interval::kNoMax);
  }
  return largest;
}

}  // namespace

absl::StatusOr<SymInt> MeasureLength(const Arguments& a, const Tensor& length) {
  Assumptions& assumptions = a.evaluator().assumptions();
  const std::string& result = a.node().outputs.front();
  const std::optional<Interval> given = assumptions.GivenLengthOf(result);
  const Interval allowed =
      given.value_or(Interval{0, assumptions.default_bound()});
  if (allowed.min < 0 || allowed.empty()) {
    return Invalid("its result can have no length in ", allowed.ToString());
  }
  Builder& builder = a.builder();
  const Tensor fits = (length >= static_cast<double>(allowed.min)) &
                      (length <= static_cast<double>(allowed.max));
  RETURN_IF_ERROR(builder.Require(
      fits, absl::StrCat("the length of ", Quoted(result), " is not in ",
                         allowed.ToString(),
                         "; give other bounds for that name with --dim")));
  if (allowed.min == allowed.max) return allowed.min;
  const Tensor stored =
      builder.Materialize(Cast(Where(fits, length, 0), DType::kInt64));
  // Builder::Measure() would take the bound for the typical length.
  Let let = Let::Of(a.evaluator().NewSymbolName("length"), allowed.min,
                    allowed.max, stored.element());
  if (!given) assumptions.NoteDefaultBound(let.symbol.name);
  SymInt symbol = let.symbol;
  builder.Append(std::move(let));
  return symbol;
}

void FitDefaultBound(const Sdfg& sdfg, Assumptions& assumptions) {
  const auto largest_tensor = [&](int64_t bound) {
    Sdfg lets;
    for (const Node& node : sdfg.body) {
      if (node.As<Let>() == nullptr) continue;
      Let& let = *lets.body.emplace_back(node).As<Let>();
      if (assumptions.HasDefaultBound(let.symbol.name)) let.most = bound;
    }
    return LargestTensor(sdfg, MeasuredSizes(lets));
  };
  const int64_t budget =
      std::max(kAffordableBytes, largest_tensor(kLeastBound));
  int64_t bound = assumptions.default_bound();
  while (largest_tensor(bound) > budget) bound /= 2;
  assumptions.LowerDefaultBound(bound);
}

}  // namespace polyloom::onnx
