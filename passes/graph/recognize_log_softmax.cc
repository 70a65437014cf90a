#include <cstddef>
#include <cstdint>
#include <optional>

#include "passes/graph/pattern_site.h"
#include "passes/graph/recognize_rules.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/ops/call.h"

namespace polyloom {
namespace {

using enum ScalarOp;

bool IsWidening(const Scalar& value) {
  return value.op() == kCast &&
         value.dtype() == Widened(value.operands()[0].dtype());
}

// Site::Open(), also through casts that change no value.
Scalar OpenExactly(const Site& site, const Scalar& value) {
  const Scalar formula = site.Open(value);
  return IsWidening(formula) ? OpenExactly(site, formula.operands()[0])
                             : formula;
}

// The same for a step of a pattern in `dtype`, which it is rounded to.
Scalar OpenStep(const Site& site, const Scalar& value, DType dtype) {
  const Scalar formula = OpenExactly(site, value);
  const bool is_rounded = formula.op() == kCast && formula.dtype() == dtype &&
                          formula.operands()[0].dtype() == Widened(dtype);
  return is_rounded ? OpenStep(site, formula.operands()[0], dtype) : formula;
}

// Whether `shifted` is x - max(x), and `sum` is sum(exp(shifted)), along
// `axis`.
bool NormalizesAlong(const Site& site, const Scalar& x, const Scalar& shifted,
                     const Scalar& sum, const Shape& shape, size_t axis) {
  const auto reduced = [&](const Scalar& value, const char* op) {
    return site.ReducedElement(value, op, {AxesOf(shape)[axis]}, {shape[axis]});
  };
  const std::optional<Scalar> candidate =
      reduced(OpenStep(site, shifted.operands()[1], x.dtype()), "max");
  const std::optional<Scalar> term = reduced(sum, "sum");
  if (!candidate || !term ||
      OpenExactly(site, *candidate) != OpenExactly(site, x)) {
    return false;
  }
  const Scalar power = OpenStep(site, *term, x.dtype());
  return power.op() == kExp &&
         OpenStep(site, power.operands()[0], x.dtype()) == shifted &&
         site.Dies(term->memlet(), {x});
}

std::optional<Body> LogSoftmax(const Site& site, const View& input, size_t axis,
                               const View& output) {
  Body body;
  Builder builder(site.sdfg(), body);
  builder.set_location(site.node().location);
  const Tensor x = builder.Read(input);
  const Tensor y =
      CallOne("log_softmax", {Cast(x, Widened(x.dtype()))},
              {{"axis", static_cast<int64_t>(axis)}, {"precise", 1}});
  if (!builder.Assign(builder.Read(output), Cast(y, x.dtype())).ok()) return {};
  return body;
}

}  // namespace

std::optional<Body> RecognizeLogSoftmax(Site& site) {
  if (!site.filled_in_any_float()) return std::nullopt;
  const auto& [output, value] = *site.filled_in_any_float();
  const DType dtype = value.dtype();
  const Scalar difference = value.op() == kCast ? value.operands()[0] : value;
  if (difference.op() != kSub || difference.dtype() != Widened(dtype)) {
    return std::nullopt;
  }
  const Scalar shifted = OpenStep(site, difference.operands()[0], dtype);
  const Scalar logarithm = OpenStep(site, difference.operands()[1], dtype);
  if (shifted.op() != kSub || logarithm.op() != kLog) return std::nullopt;

  const Scalar& minuend = shifted.operands()[0];
  const Scalar x = IsWidening(minuend) ? minuend.operands()[0] : minuend;
  if (x.op() != kRead || x.dtype() != dtype) return std::nullopt;
  const Scalar sum = OpenStep(site, logarithm.operands()[0], dtype);
  for (size_t axis = 0; axis < output.shape.size(); ++axis) {
    if (NormalizesAlong(site, x, shifted, sum, output.shape, axis)) {
      return LogSoftmax(site, {x.memlet(), output.shape}, axis, output);
    }
  }
  return std::nullopt;
}

}  // namespace polyloom
