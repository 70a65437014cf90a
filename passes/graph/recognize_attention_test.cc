// Attention, and its masks.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "passes/graph/recognize_testing.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/ops/logic.h"

namespace polyloom {
namespace {

using ::testing::AllOf;

auto IsAttention() {
  return AllOf(Has("call attention"), Lacks("call matmul"),
               Lacks("call einsum"), Lacks("call softmax"));
}

class AttentionTest : public RecognizeTest {
 protected:
  using Step = std::function<Tensor(const Tensor&)>;

  static Tensor Matmul(const Tensor& a, const Tensor& b) {
    return CallOne("matmul", {a, b});
  }
  static Tensor Softmax(const Tensor& x, int64_t axis = -1) {
    return CallOne("softmax", {x}, {{"axis", axis}});
  }
  Tensor Products() {
    const Tensor query = Input({2, 2, length_, 3});
    return Matmul(query, Transpose(Input({2, 2, length_, 3}), -1, -2));
  }
  // `weigh` takes the products of queries and keys to the weights.
  std::string Attend(const Step& weigh) {
    const Tensor weights = weigh(Products());
    return Recognized({Matmul(weights, Input({2, 2, length_, 5}))});
  }
  std::string Masked(const Step& mask) {
    return Attend([&](const Tensor& s) { return Softmax(mask(s)); });
  }

  // Query i sees the keys up to i + offset.
  Tensor Triangle(int64_t offset = 0) {
    const Tensor positions = Op(Iota(builder_, {length_}, 0));
    return Op(positions <=
              Op(Unsqueeze(positions, 1) + static_cast<double>(offset)));
  }
  Tensor Additive(const Tensor& visible, double hidden = -kInfinity) {
    return Op(Where(visible, Number(0), hidden));
  }
  Tensor Padding() { return Input({2, 1, 1, length_}, DType::kBool); }

  SymInt length_ = 4;
};

TEST_F(AttentionTest, TakesScalesAndAnAddedMask) {
  length_ = Symbol{.name = "n", .range = {0, Interval::kNoMax}, .typical = 4};
  EXPECT_THAT(Masked([&](const Tensor& s) {
                return Op(Op(s / Number(4)) + Input({2, 1, 1, length_}));
              }),
              AllOf(IsAttention(), Has("attention(x, x_1, x_3, x_2"),
                    Has("{scale = 0.25, softmax = \"plain\"}")));
  EXPECT_THAT(Masked([&](const Tensor& s) {
                return Op(Op(Op(Input({length_}) + s) * -2.0) -
                          Input({length_, length_}));
              }),
              IsAttention());
}

TEST_F(AttentionTest, TakesTheExportOfScaledDotProductAttention) {
  const auto heads = [&] {
    return Transpose(Reshape(Input({2, 4, 6}), {2, 4, 2, 3}), 1, 2);
  };
  const Tensor root = Op(Sqrt(Op(1.0 / Op(Sqrt(Number(256))))));
  const Tensor query = Op(heads() * root);
  const Tensor key = Op(Transpose(heads(), -1, -2) * root);
  const Tensor visible = Input({2, 1, 4, 4}, DType::kBool) & Padding();
  const Tensor weights =
      Softmax(Op(Matmul(query, key) + Additive(Op(visible))));
  const Tensor guarded = Op(Where(Op(IsNan(weights)), Number(0), weights));
  EXPECT_THAT(Recognized({Matmul(guarded, heads())}),
              AllOf(IsAttention(), Has("attention(x["), Lacks("inf"),
                    Has("{scale = 0.0625, softmax = \"nan_to_zero\"}")));
}

TEST_F(AttentionTest, KeepsWhatEachSpellingGivesForARowWithoutKeys) {
  const auto hide = [&](const Tensor& s) {
    return Op(s + Additive(Triangle(-1)));
  };
  EXPECT_THAT(Masked(hide), AllOf(IsAttention(), Has("\"plain\"")));
  EXPECT_THAT(Attend([&](const Tensor& s) {
                return CallOne("safe_softmax", {hide(s)}, {{"axis", 3}});
              }),
              AllOf(IsAttention(), Lacks("softmax")));
  EXPECT_THAT(Attend([&](const Tensor& products) {
                const Tensor s = hide(products);
                const Tensor any = Over("max", Op(~Op(Equal(s, -kInfinity))));
                return Op(Where(Op(Equal(any, 0)), 0, Softmax(s)));
              }),
              AllOf(IsAttention(), Lacks("softmax")));
  // A large number instead of -inf gives such a row equal weights.
  EXPECT_THAT(Masked([&](const Tensor& s) {
                return Op(Op(Where(Op(~Triangle(-1)), -1e9, s)) * 0.5);
              }),
              AllOf(IsAttention(), Has("fill = -5e+08")));
}

TEST_F(AttentionTest, TakesMasksAndBiasesInAnyOrder) {
  EXPECT_THAT(Masked([&](const Tensor& s) {
                return Op(Where(Padding(), Op(s + Input({4, 4})), -kInfinity));
              }),
              IsAttention());
  EXPECT_THAT(Masked([&](const Tensor& s) {
                return Op(Op(Where(Triangle(), s, -3.0)) + Input({4}));
              }),
              AllOf(IsAttention(), Lacks("causal")));
  EXPECT_THAT(Masked([&](const Tensor& s) {
                const Tensor once = Op(Where(Padding(), s, -3.0));
                return Op(Where(Triangle(), once, -3.0));
              }),
              IsAttention());
}

TEST_F(AttentionTest, TakesEinsumsReshapesAndTransposes) {
  const auto einsum = [](const char* equation, const Tensor& a,
                         const Tensor& b) {
    return CallOne("einsum", {a, b}, {{"equation", std::string(equation)}});
  };
  Tensor s = einsum("b i h d, b j h d -> b h i j", Input({2, 4, 2, 3}),
                    Input({2, 6, 2, 3}));
  EXPECT_THAT(Recognized({einsum("...hij,...jhe->...ihe", Softmax(s),
                                 Input({2, 6, 2, 5}))}),
              IsAttention());

  // Batches and heads as one axis, but for the mask.
  s = Reshape(Matmul(Input({4, 4, 3}), Input({4, 3, 4})), {2, 2, 4, 4});
  s = Reshape(Op(s + Input({2, 1, 4, 4})), {4, 4, 4});
  EXPECT_THAT(Recognized({Matmul(Softmax(s), Input({4, 4, 5}))}),
              IsAttention());

  s = Matmul(Input({6, 3}), Input({3, 4}));
  EXPECT_THAT(Recognized({Matmul(Input({5, 6}), Softmax(s, 0))}),
              IsAttention());

  // One query, and a key and a value for all heads.
  s = Matmul(Input({2, 3, 1, 4}), Input({2, 1, 4, 6}));
  EXPECT_THAT(Recognized({Matmul(Softmax(s), Input({2, 1, 6, 5}))}),
              IsAttention());
}

TEST_F(AttentionTest, LeavesNearMisses) {
  const Step near_misses[] = {
      [&](const Tensor& s) { return Softmax(s, -2); },
      [&](const Tensor& s) { return Transpose(Softmax(s), -1, -2); },
      [&](const Tensor& s) { return Op(Softmax(s) * Input({4})); },
      [&](const Tensor& s) { return Softmax(Op(s * Input({4}))); },
      [&](const Tensor& s) { return Softmax(Op(s * 0.0)); },
      [&](const Tensor& s) { return Softmax(Op(Number(2) / s)); },
      [&](const Tensor& s) { return Softmax(Op(Input({4}) - s)); },
      [&](const Tensor& s) { return Softmax(Op(s + s)); },
      [&](const Tensor& s) { return Softmax(Apply(ScalarOp::kTanh, s)); },
      [&](const Tensor& s) {
        return Softmax(Op(Cast(Op(Cast(s, DType::kFloat16)), s.dtype())));
      },
      [&](const Tensor& s) {
        const Tensor once = Op(Where(Padding(), s, -3.0));
        return Softmax(Op(Where(Triangle(), once, -4.0)));
      },
      [&](const Tensor& s) {
        const Tensor weights = Softmax(s);
        return Op(Where(Op(IsNan(weights)), 0.25, weights));
      },
      [&](const Tensor& s) { return Op(Where(Op(IsNan(s)), 0, Softmax(s))); },
      [&](const Tensor& s) {
        return Op(Where(Over("max", Op(Equal(s, -kInfinity))), 0, Softmax(s)));
      },
      [&](const Tensor& s) {  // Over more keys than are used.
        const Tensor wide = Matmul(s, Input({4, 6}));
        return Slice(Softmax(wide), -1, 0, 4);
      },
  };
  for (const Step& step : near_misses) {
    EXPECT_THAT(Attend(step), Lacks("attention")) << &step - near_misses;
  }
}

TEST_F(AttentionTest, LeavesWhatIsUsedElsewhereOrHasChangedSince) {
  Tensor weights = Softmax(Products());
  EXPECT_THAT(Recognized({Matmul(weights, Input({4, 5})), weights}),
              Lacks("attention"));

  const Tensor s = Products();
  EXPECT_THAT(Recognized({Matmul(Softmax(s), Input({4, 5})), Over("max", s)}),
              Lacks("attention"));

  const Tensor query = Op(Input({4, 3}));
  weights = Softmax(Matmul(query, Input({3, 4})));
  ASSERT_OK(builder_.Assign(query, query * query));
  EXPECT_THAT(Recognized({Matmul(weights, query)}), Lacks("attention"));
}

TEST_F(AttentionTest, LeavesKeysThatMayBeNone) {
  const Symbol n = {.name = "n", .range = {0, 8}, .typical = 0};
  tries_special_values_ = false;
  const Tensor weights = Softmax(Matmul(Input({4, 3}), Input({3, n})));
  EXPECT_THAT(Recognized({Matmul(weights, Input({n, 5}))}), Lacks("attention"));
}

class MaskTest : public AttentionTest {
 protected:
  // The node as PyTorch's own operator gives it.
  std::string WithMask(const Tensor& mask) {
    const Tensor x = Input({2, 2, length_, 3});
    return Recognized({CallOne("attention", {x, x, x, mask})});
  }
};

TEST_F(MaskTest, AFilledTriangleIsCausalForAllValuesAndSizes) {
  length_ = Symbol{.name = "n", .range = {1, 16}, .typical = 4};
  EXPECT_THAT(Masked([&](const Tensor& s) {
                return Op(Where(Op(~Triangle()), -kInfinity, s));
              }),
              AllOf(Has("attention(x, x_1, x_2, _, _)"), Has("causal = 1")));
}

TEST_F(MaskTest, SoIsOneThatPredicatesCutFromOnes) {
  length_ = Symbol{.name = "n", .range = {0, 16}, .typical = 4};
  const Shape square = {length_, length_};
  const Tensor ones = Op(builder_.Fill(square, Literal::Int(DType::kBool, 1)));
  const Tensor upper = Op(builder_.Compute(square, [&](const Indices& i) {
    return Guard(Less(i[0], i[1]), ones(i), LiteralLike(ones(i), 0));
  }));
  EXPECT_THAT(
      Masked([&](const Tensor& s) { return Op(Where(upper, -kInfinity, s)); }),
      AllOf(Has("attention(x, x_1, x_2, _, _)"), Has("causal = 1")));
}

TEST_F(MaskTest, AnAddedTriangleIsCausalAndStillSpreadsNan) {
  const auto is_causal = AllOf(Has("attention(x, x, x, _)"), Has("causal = 1"));
  EXPECT_THAT(WithMask(Triangle()), is_causal);
  EXPECT_THAT(WithMask(Additive(Triangle())), is_causal);
  EXPECT_THAT(WithMask(Op(Triangle() & Padding())),
              AllOf(Has("causal = 1"), Has("attention(x_1, x_1, x_1, x)")));
}

TEST_F(MaskTest, OtherTrianglesAreNotCausal) {
  EXPECT_THAT(WithMask(Triangle(1)), Lacks("causal"));
  EXPECT_THAT(WithMask(Transpose(Triangle(), 0, 1)), Lacks("causal"));
  EXPECT_THAT(WithMask(Additive(Triangle(), -2)), Lacks("causal"));
  EXPECT_THAT(WithMask(Op(Triangle() | Padding())), Lacks("causal"));
  // Its first row, for all queries.
  EXPECT_THAT(WithMask(Slice(Triangle(), 0, 0, 1)), Lacks("causal"));
  // A window is a triangle only at the typical length.
  length_ = Symbol{.name = "n", .range = {1, 16}, .typical = 4};
  EXPECT_THAT(WithMask(Op(Triangle() ^ Triangle(-6))), Lacks("causal"));
}

TEST_F(MaskTest, AConstantIsNotComputedInEachCall) {
  const auto counts = [&] {
    return CallOne("scan", {Op(Iota(builder_, {1, 4}, 1))},
                   {{"axis", 1}, {"combiner", std::string("add")}});
  };
  EXPECT_THAT(WithMask(Op(counts() < 3)),
              AllOf(Has("{true, true, false, false}"), Lacks("scan")));
  EXPECT_THAT(WithMask(Op(counts() < 7)), Has("attention(x, x, x, _)"));
}

TEST_F(MaskTest, AMaskThatAddsBatchesStays) {
  const Tensor zeros =
      Op(builder_.Fill({3, 1, 1, 4, 4}, Literal::Int(DType::kFloat32, 0)));
  EXPECT_THAT(WithMask(zeros), Lacks("x, _)"));
}

}  // namespace
}  // namespace polyloom
