// Norms, biases, log-softmax and GELU.

#include <cstdint>
#include <numbers>
#include <string>

#include "passes/graph/recognize_testing.h"

namespace polyloom {
namespace {

using ::testing::AllOf;
using enum ScalarOp;

class NormTest : public RecognizeTest {
 protected:
  Tensor Centered(const Tensor& x, const Axes& axes = {-1}) {
    return Op(x - Over("mean", x, axes));
  }
  Tensor Deviation(const Tensor& x, const Axes& axes = {-1}) {
    return Op(Sqrt(Op(Over("mean", Pow(x, 2), axes) + Number(0.25))));
  }
  Tensor Standardized(const Tensor& x, const Axes& axes = {-1}) {
    const Tensor centered = Centered(x, axes);
    return Op(centered / Deviation(centered, axes));
  }
};

TEST_F(NormTest, TakesTheExportersLayerNormWithItsWeightAndBias) {
  const Symbol n = {.name = "n", .range = {1, Interval::kNoMax}, .typical = 3};
  const Tensor x = Op(Input({1, n, 5}) * Input({5}));
  const Tensor y = Op(Op(Standardized(x) * Input({5})) + Input({5}));
  EXPECT_THAT(Recognized({y}),
              AllOf(Has("call layer_norm(t, x_2, x_3)"),
                    Has("{axis = -1, epsilon = 0.25}"), Lacks("mean")));
}

TEST_F(NormTest, TakesOtherSpellingsOfLayerNorm) {
  Tensor x = Input({3, 5});
  const Tensor variance = Over("var", x);
  EXPECT_THAT(Recognized({Op(Op(Input({5}) * Centered(x)) *
                             Pow(Op(variance + 0.5), -0.5))}),
              AllOf(Has("call layer_norm(x, x_1)"), Lacks("var")));

  x = Input({3, 5});
  const Tensor mean = Op(Over("sum", x) / 5.0);
  const Tensor again = Op(x - mean);
  const Tensor spread = Op(Over("sum", Op(again * again)) * 0.2);
  EXPECT_THAT(Recognized({Op(Op(x - mean) * Op(Rsqrt(spread)))}),
              AllOf(Has("epsilon = 0.0}"), Has("layer_norm"), Lacks("sum")));

  x = Transpose(Input({4, 3, 1, 2}), 0, 1);
  EXPECT_THAT(Recognized({Standardized(x, {1, 2, 3})}),
              AllOf(Has("layer_norm"), Has("axis = -3")));
}

TEST_F(NormTest, TakesRmsNormBetweenItsCasts) {
  const Tensor x = Op(Cast(Input({3, 5}, DType::kFloat16), DType::kFloat32));
  const Tensor y = Op(x * Op(Rsqrt(Op(Over("mean", Op(x * x)) + 0.5))));
  EXPECT_THAT(Recognized({Op(Op(Input({5}) * y) + Input({5}))}),
              AllOf(Has("call rms_norm(t, x_1)"), Lacks("mean")));
}

TEST_F(NormTest, LeavesOtherAxes) {
  EXPECT_THAT(Recognized({Standardized(Input({4, 4}), {0})}), Lacks("norm"));

  Tensor centered = Centered(Input({4, 4}));
  EXPECT_THAT(Recognized({Op(centered / Deviation(centered, {0}))}),
              Lacks("norm"));

  centered = Centered(Input({4, 4}), {0});
  EXPECT_THAT(Recognized({Op(centered / Deviation(centered))}),
              Lacks("layer_norm"));

  // A mean that is not kept broadcasts along the other axis.
  Tensor x = Input({4, 4});
  centered = Op(x - Squeeze(Over("mean", x), {1}));
  EXPECT_THAT(Recognized({Op(centered / Deviation(centered))}),
              Lacks("layer_norm"));

  x = Input({4, 4});
  EXPECT_THAT(Recognized({Op(x / Deviation(Transpose(x, 0, 1)))}),
              Lacks("norm"));

  x = Input({4, 6});
  EXPECT_THAT(Recognized({Op(x / Deviation(Slice(x, 1, 0, 5)))}),
              Lacks("norm"));
}

TEST_F(NormTest, LeavesOtherFormulas) {
  Tensor x = Input({3, 5});
  const Tensor unbiased = CallOne(
      "var", {x},
      {{"axes", Axes{1}}, {"keep_axes", int64_t{1}}, {"correction", 1.0}});
  EXPECT_THAT(Recognized({Op(Centered(x) / Op(Sqrt(unbiased)))}),
              Lacks("norm"));

  x = Input({3, 5});
  EXPECT_THAT(Recognized({Op(Centered(x) / Op(Sqrt(Over("var", x)) + 0.1))}),
              Lacks("norm"));

  x = Input({3, 5});
  EXPECT_THAT(Recognized({Op(x / Op(Sqrt(Over("var", x))))}), Lacks("norm"));

  x = Input({3, 5});
  EXPECT_THAT(Recognized({Op(x / Op(Sqrt(Op(Over("sum", Pow(x, 2)) / 4.0))))}),
              Lacks("norm"));

  x = Input({3, 5});
  EXPECT_THAT(Recognized({Op(x / Op(Sqrt(Over("mean", Pow(x, 4)))))}),
              Lacks("norm"));

  x = Input({3, 5});
  EXPECT_THAT(Recognized({Op(x / Deviation(Input({3, 5})))}), Lacks("norm"));

  x = Input({3, 5}, DType::kFloat16);
  EXPECT_THAT(Recognized({Op(x / Op(Sqrt(Over("mean", Op(x * x)))))}),
              Lacks("norm"));
}

TEST_F(NormTest, LeavesWhatIsUsedElsewhere) {
  Tensor centered = Centered(Input({3, 5}));
  EXPECT_THAT(Recognized({Op(centered / Deviation(centered)), centered}),
              Lacks("layer_norm"));

  centered = Centered(Input({3, 5}));
  const Tensor deviation = Deviation(centered);
  EXPECT_THAT(Recognized({Op(centered / deviation), deviation}), Lacks("norm"));

  const Tensor y = Standardized(Input({3, 5}));
  EXPECT_THAT(Recognized({Op(y * Input({5})), y}), Has("layer_norm(x, _)"));
}

TEST_F(NormTest, LeavesAnInputThatHasChangedSince) {
  const Tensor x = Op(Input({3, 5}));
  const Tensor centered = Centered(x);
  const Tensor deviation = Deviation(centered);
  ASSERT_OK(builder_.Assign(x, x * x));
  EXPECT_THAT(Recognized({Op(centered / deviation), x}), Lacks("layer_norm"));
}

TEST_F(NormTest, LeavesParametersOfOtherShapesAndInAnotherOrder) {
  EXPECT_THAT(Recognized({Op(Standardized(Input({4, 4})) * Input({4, 1}))}),
              Has("layer_norm(x, _)"));
  const Tensor y = Standardized(Input({4, 4}));
  EXPECT_THAT(Recognized({Op(Op(y + Input({4})) * Input({4}))}),
              Has("layer_norm(x, _, x_1)"));
}

class LinearTest : public RecognizeTest {
 protected:
  Tensor Layer(const Shape& shape) {
    return CallOne("linear", {Input(shape), Input({3, shape.back()})});
  }
  Tensor Bias() {
    return builder_.Constant("b", Array::Of<float>({3}, {1, 2, 3}));
  }
};

TEST_F(LinearTest, TakesAConstantBias) {
  EXPECT_THAT(Recognized({Op(Bias() + Layer({2, 3, 4}))}),
              AllOf(Has("call linear(x"), Has(", b)"), Lacks(" + ")));
}

TEST_F(LinearTest, LeavesWhatIsNoBias) {
  EXPECT_THAT(Recognized({Op(Layer({3, 4}) + Unsqueeze(Bias(), 1))}),
              Has(" + "));
  EXPECT_THAT(Recognized({Op(Layer({3, 4}) * Bias())}), Has(" * "));
  const Tensor row = Layer({1, 4});
  EXPECT_THAT(Recognized({Op(row + Input({1, 3}))}), Has(" + "));
  const Tensor shared = Layer({3, 4});
  EXPECT_THAT(Recognized({Op(shared + Bias()), shared}), Has(" + "));
}

TEST_F(LinearTest, LooksBackAlongAChainOfAnyLength) {
  const Tensor x = Input({2, 2});
  Tensor y = x;
  for (int i = 0; i < 30'000; ++i) y = CallOne("linear", {y, x});
  ASSERT_OK(builder_.Output("y", y * x));
  const size_t nodes = sdfg_.body.size();
  RecognizeOperators(sdfg_);
  EXPECT_EQ(sdfg_.body.size(), nodes);
}

class LogSoftmaxTest : public RecognizeTest {
 protected:
  Tensor Shifted(const Tensor& x, int axis) {
    return Op(x - Over("max", x, {axis}));
  }
  Tensor LessLogOfSum(const Tensor& x, const Tensor& terms, int axis) {
    return Op(x - Apply(kLog, Over("sum", terms, {axis})));
  }
};

TEST_F(LogSoftmaxTest, TakesAnyAxis) {
  for (const int axis : {0, 2}) {
    const Tensor x = Shifted(Op(-Input({3, 1, 3})), axis);
    EXPECT_THAT(Recognized({LessLogOfSum(x, Apply(kExp, x), axis)}),
                AllOf(Has(absl::StrCat("{axis = ", axis)),
                      Has("log_softmax(t)"), Lacks("exp")));
  }
}

TEST_F(LogSoftmaxTest, LeavesOtherFormulas) {
  Tensor x = Shifted(Input({3, 3}), 0);
  EXPECT_THAT(Recognized({LessLogOfSum(x, Apply(kExp, x), 1)}), Has("exp"));

  x = Shifted(Input({3, 3}), 1);
  const Tensor other = Apply(kExp, Shifted(Input({3, 3}), 1));
  EXPECT_THAT(Recognized({LessLogOfSum(x, other, 1)}), Has("exp"));

  x = Op(Input({3, 3}) - Over("max", Input({3, 3})));
  EXPECT_THAT(Recognized({LessLogOfSum(x, Apply(kExp, x), 1)}), Has("exp"));

  x = Shifted(Input({3, 3}), 1);
  const Tensor rounded = Op(Cast(Op(Cast(x, DType::kFloat16)), x.dtype()));
  EXPECT_THAT(Recognized({LessLogOfSum(x, Apply(kExp, rounded), 1)}),
              Has("exp"));

  x = Shifted(Input({3, 3}), 1);
  const Tensor shared = Apply(kExp, x);
  EXPECT_THAT(Recognized({LessLogOfSum(x, shared, 1), shared}),
              Lacks("log_softmax"));
}

class GeluTest : public RecognizeTest {
 protected:
  static constexpr char kErfForm[] =
      "x[i0] * 0.5 * (erf(x[i0] * 0.70710677) + 1.0)";
  static constexpr char kTanhForm[] =
      "x[i0] * 0.5 * (tanh((x[i0] + x[i0] * x[i0] * x[i0] * 0.044715) * "
      "0.7978846) + 1.0)";
  static constexpr float kRoot = std::numbers::sqrt2_v<float>;

  std::string WithErf(float divisor, double one, double half) {
    const Tensor x = Input({9});
    const Tensor step = Op(Apply(kErf, Op(x / Number(divisor))) + one);
    return Recognized({Op(Op(x * step) * half)});
  }

  std::string WithTanh(float power, double cubic, double slope) {
    const Tensor x = Input({9});
    const Tensor inner = Op(Op(x + Op(Pow(x, power) * cubic)) * slope);
    return Recognized({Op(Op(x * 0.5) * Op(Apply(kTanh, inner) + 1.0))});
  }
};

TEST_F(GeluTest, GivesEachSpellingTheOneFormula) {
  EXPECT_THAT(WithErf(kRoot, 1, 0.5), Has(kErfForm));
  EXPECT_THAT(WithTanh(3, 0.044715, 0.7978845608), Has(kTanhForm));

  Tensor x = Input({9});
  const Tensor erf = Apply(kErf, Op(x / Op(Sqrt(Number(2)))));
  EXPECT_THAT(Recognized({Op(Op(Op(erf * 0.5) + 0.5) * x)}), Has(kErfForm));

  x = Input({9});
  const Tensor factored =
      Op(Op(x * 0.7978845608) * Op(Op(Op(x * 0.044715) * x) + 1.0));
  EXPECT_THAT(Recognized({Op(x * Op(Op(Apply(kTanh, factored) + 1.0) / 2.0))}),
              Has(kTanhForm));
}

TEST_F(GeluTest, LeavesOtherConstants) {
  EXPECT_THAT(WithErf(1.4142, 1, 0.5), Has("/ c[]"));
  EXPECT_THAT(WithErf(-kRoot, 1, 0.5), Has("/ c[]"));
  EXPECT_THAT(WithErf(kRoot, 2, 0.5), Has("/ c[]"));
  EXPECT_THAT(WithErf(kRoot, 1, 0.25), Has("/ c[]"));
  EXPECT_THAT(WithTanh(2, 0.044715, 0.7978845608), Has("pow"));
  EXPECT_THAT(WithTanh(3, 0.0447, 0.7978845608), Has("pow"));
  EXPECT_THAT(WithTanh(3, 0.044715, 0.8), Has("pow"));
}

TEST_F(GeluTest, LeavesAnotherInputAndAnErfThatIsUsedElsewhere) {
  Tensor x = Input({3, 3});
  Tensor erf = Apply(kErf, Op(Transpose(x, 0, 1) / Number(kRoot)));
  EXPECT_THAT(Recognized({Op(Op(x * 0.5) * Op(erf + 1.0))}), Has("/ c[]"));

  x = Input({9});
  erf = Apply(kErf, Op(x / Number(kRoot)));
  EXPECT_THAT(Recognized({Op(Op(x * 0.5) * Op(erf + 1.0)), erf}),
              Lacks(kErfForm));
}

}  // namespace
}  // namespace polyloom
