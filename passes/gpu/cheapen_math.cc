#include "passes/gpu/cheapen_math.h"

#include <numbers>

#include "absl/functional/function_ref.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

using enum ScalarOp;

void RewriteFloats(Body& body, absl::FunctionRef<Scalar(const Scalar&)> rule) {
  for (Node& root : body) {
    EditEachNode(root, [&](Node& node) {
      auto* tasklet = node.As<Tasklet>();
      if (tasklet == nullptr) return;
      tasklet->value = Rewrite(tasklet->value, [&](const Scalar& part) {
        return part.dtype() == DType::kFloat32 ? rule(part) : part;
      });
    });
  }
}

Scalar OnePlusErf(const Scalar& x) {
  // A minimax fit of log2(erfc(a)) / a, weighted for the absolute error. Where
  // erfc no longer matters it keeps falling, so `a` needs no limit.
  const Scalar a = Scalar::Apply(kAbs, {x});
  Scalar slope = LiteralLike(x, -4.53565117e-05);
  for (const double coefficient :
       {0.000445490441, -0.00148938608, -0.000774719636, 0.0282537583,
        -0.148481652, -0.918416381, -1.62790859}) {
    slope = slope * a + LiteralLike(x, coefficient);
  }
  const Scalar tail = Scalar::Apply(kFlushedExp2, {slope * a});
  return Select(Scalar::Apply(kLt, {x, LiteralLike(x, 0)}), tail,
                LiteralLike(x, 2) - tail);
}

}  // namespace

void CheapenMath(Sdfg& sdfg) {
  RewriteFloats(sdfg.body, [](const Scalar& sum) {
    if (sum.op() != kAdd) return sum;
    for (const int side : {0, 1}) {
      const Scalar& term = sum.operands()[side];
      if (term.op() == kErf &&
          sum.operands()[1 - side] == LiteralLike(sum, 1)) {
        return OnePlusErf(term.operands()[0]);
      }
    }
    return sum;
  });
}

void RoughenExponentials(Body& body) {
  RewriteFloats(body, [](const Scalar& power) {
    if (power.op() != kExp) return power;
    return Scalar::Apply(
        kFlushedExp2,
        {power.operands()[0] * LiteralLike(power, std::numbers::log2e)});
  });
}

}  // namespace polyloom::gpu
