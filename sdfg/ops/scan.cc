#include <cstdint>
#include <limits>
#include <optional>
#include <string>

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

}  // namespace polyloom::ops
