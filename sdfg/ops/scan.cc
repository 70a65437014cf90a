#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/operands.h"
#include "sdfg/ops/rows.h"
#include "sdfg/ops/serial.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

using enum ScalarOp;

// Equal operands are set apart, since infinities have no difference.
Scalar LogAddExp(const Scalar& a, const Scalar& b) {
  const Scalar high = Scalar::Apply(kMax, {a, b});
  const Scalar gap = Select(Scalar::Apply(kEq, {a, b}), LiteralLike(a, 0),
                            Scalar::Apply(kMin, {a, b}) - high);
  return high + Scalar::Apply(kLog1p, {Scalar::Apply(kExp, {gap})});
}

}  // namespace

Tensor Scan(const Operands& inputs, const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  ASSIGN_OR_RETURN(const auto axis, attributes.Get<int64_t>("axis"));
  ASSIGN_OR_RETURN(const auto name, attributes.Get<std::string>("combiner"));
  const std::optional<Combiner> combiner = CombinerNamed(name);
  if (!combiner) {
    if (name != "logaddexp") {
      return Invalid("\"", absl::CEscape(name), "\" is no combiner");
    }
    RETURN_IF_ERROR(RequireFloat(x));
  }
  const Tensor rows = Transpose(x, axis, -1);
  Tensor result = x.builder().Temporary(x.dtype(), x.shape());
  const Tensor result_rows = Transpose(result, axis, -1);
  RETURN_IF_ERROR(result_rows.status());

  const DType wide = IsFloat(x.dtype()) ? DType::kFloat64 : x.dtype();
  const Literal start =
      combiner ? Identity(*combiner, wide)
               : Literal::Float(wide, -std::numeric_limits<double>::infinity());
  const Shape others(rows.shape().begin(), rows.shape().end() - 1);
  Serial::ForEach(x.builder(), others, [&](Serial& code, const Indices& row) {
    const Scalar total = code.Variable("total", Scalar::Of(start));
    code.For(rows.shape().back(), [&](const SymInt& i) {
      const Scalar next = Cast(rows(Then(row, i)), wide);
      code.Set(total, combiner
                          ? Scalar::Apply(OpOf(*combiner, wide), {total, next})
                          : LogAddExp(total, next));
      code.Set(result_rows(Then(row, i)), Cast(total, x.dtype()));
    });
  });
  return result;
}

Results RunningExtreme(const Operands& inputs, const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  ASSIGN_OR_RETURN(const auto axis, attributes.Get<int64_t>("axis"));
  ASSIGN_OR_RETURN(const auto largest, attributes.Get<int64_t>("largest"));
  const Tensor rows = Transpose(Cast(x, Widened(x.dtype())), axis, -1);
  RETURN_IF_ERROR(rows.status());
  std::vector results = {x.builder().Temporary(x.dtype(), x.shape()),
                         x.builder().Temporary(DType::kInt64, x.shape())};
  const Tensor values = Transpose(results[0], axis, -1);
  const Tensor positions = Transpose(results[1], axis, -1);
  RETURN_IF_ERROR(values.status());
  RETURN_IF_ERROR(positions.status());

  const SymInt& size = rows.shape().back();
  const Literal start =
      Identity(largest != 0 ? Combiner::kMax : Combiner::kMin, rows.dtype());
  const Shape others(rows.shape().begin(), rows.shape().end() - 1);
  Serial::ForEach(x.builder(), others, [&](Serial& code, const Indices& row) {
    // Three short chains of dependences run faster than one that has it all.
    const Scalar best = code.Variable("best", Scalar::Of(start));
    const Scalar position = code.Variable("position", Scalar::Index(0));
    const Scalar is_clean =
        code.Variable("is_clean", Scalar::Of(Literal::Int(DType::kBool, 1)));
    code.For(size, [&](const SymInt& i) {
      const Scalar next = rows(Then(row, i));
      const Scalar& low = largest != 0 ? best : next;
      const Scalar& high = largest != 0 ? next : best;
      const Scalar takes_over =
          Scalar::Apply(kOr, {Both(is_clean, Scalar::Apply(kLe, {low, high})),
                              Scalar::Apply(kNe, {next, next})});
      code.Set(position, Select(takes_over, Scalar::Index(i), position));
      code.Set(is_clean, Both(is_clean, Scalar::Apply(kEq, {next, next})));
      code.Set(best, Select(Below(low, high), next, best));
      const Scalar value = rows(Then(row, code.Subscript(position, size)));
      code.Set(values(Then(row, i)), Cast(value, x.dtype()));
      code.Set(positions(Then(row, i)), position);
    });
  });
  return results;
}

}  // namespace polyloom::ops
