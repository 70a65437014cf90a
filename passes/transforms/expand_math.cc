#include "passes/transforms/expand_math.h"

#include <cstdint>
#include <numbers>

#include "passes/transforms/extract_nests.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

Scalar Float(double value) {
  return Scalar::Of(Literal::Float(DType::kFloat32, value));
}

Scalar Int(int64_t value) {
  return Scalar::Of(Literal::Int(DType::kInt32, value));
}

Scalar Bitcast(const Scalar& value, DType dtype) {
  return Scalar::Apply(ScalarOp::kBitcast, {value}, dtype);
}

Scalar PowerOfTwo(const Scalar& exponent) {
  return Bitcast(Scalar::Apply(ScalarOp::kShl, {exponent + Int(127), Int(23)}),
                 DType::kFloat32);
}

// e^x is 2^n * e^r, where n is the integer nearest to x / ln 2.
Scalar Exp(const Scalar& argument) {
  // Beyond these the result is zero or infinite already.
  const Scalar x = Scalar::Apply(
      ScalarOp::kMin,
      {Scalar::Apply(ScalarOp::kMax, {argument, Float(-104)}), Float(89)});

  // Adding this rounds to an integer, and leaves it in the low bits.
  const Scalar rounder = Float(0x1.8p23);
  const Scalar shifted = x * Float(std::numbers::log2e) + rounder;
  const Scalar n = shifted - rounder;

  // The head of ln 2 has few enough bits for its product to be exact.
  constexpr double kHead = 0.693115234375;
  const Scalar r = x - n * Float(kHead) - n * Float(std::numbers::ln2 - kHead);

  // A minimax fit for |r| <= (ln 2) / 2, with a relative error of 3.1e-9.
  Scalar series = Float(0.001381432);
  for (const double coefficient :
       {0.008368851, 0.0416684, 0.1666652, 0.49999994, 1.0, 1.0}) {
    series = series * r + Float(coefficient);
  }

  // In two factors, each of which is normal even where 2^n is not.
  const Scalar exponent =
      Bitcast(shifted, DType::kInt32) - Bitcast(rounder, DType::kInt32);
  const Scalar half = Scalar::Apply(ScalarOp::kShr, {exponent, Int(1)});
  return series * PowerOfTwo(half) * PowerOfTwo(exponent - half);
}

}  // namespace

void ExpandMath(Sdfg& sdfg) {
  for (Node& root : sdfg.body) {
    if (IsPlainControlFlow(root)) continue;
    EditEachNode(root, [](Node& node) {
      Tasklet* tasklet = node.As<Tasklet>();
      if (tasklet == nullptr) return;
      tasklet->value = Rewrite(tasklet->value, [](const Scalar& part) {
        const bool is_exp =
            part.op() == ScalarOp::kExp && part.dtype() == DType::kFloat32;
        return is_exp ? Exp(part.operands()[0]) : part;
      });
    });
  }
}

}  // namespace polyloom
