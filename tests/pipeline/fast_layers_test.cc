// The schedules that replace a layer's algorithm or join layers, through the
// whole pipeline and judged by the interpreter.

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/pipeline.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/interpreter/interpreter.h"
#include "sdfg/interpreter/testing.h"
#include "sdfg/io/text.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/testing.h"

namespace polyloom {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
using Ints = std::vector<int64_t>;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

auto StoresScores(const SymInt& queries, const SymInt& keys) {
  return ContainsRegex(absl::StrCat("temporary [^\n]*float32[^\n]*, ", queries,
                                    ", ", keys, "]"));
}

class LayersTest : public testing::Test {
 protected:
  int64_t Pick(const Ints& choices) {
    return choices[random_() % choices.size()];
  }
  bool Flip() { return Pick({0, 1}) == 1; }
  static SymInt Dynamic(const char* name, int64_t typical) {
    return Symbol{.name = name, .range = {1, 4 * typical}, .typical = typical};
  }
  static SymInt Unbounded(const char* name, int64_t typical) {
    return Symbol{.name = name, .range = {.min = 1}, .typical = typical};
  }

  Tensor Input(const Shape& shape, DType dtype = DType::kFloat32) {
    return builder_.Input("x", dtype, shape);
  }
  Tensor Weight(const Ints& shape) {
    return builder_.Constant("w",
                             RandomArray(DType::kFloat32, shape, random_()));
  }
  Tensor Convolve(const Tensor& x, int64_t filters, int64_t taps,
                  int64_t stride = 1, int64_t groups = 1, Ints padding = {}) {
    if (padding.empty()) padding.assign(4, taps / 2);
    return CallOne(
        "convolution",
        {x, Weight({filters, Typical(x.shape()[1]) / groups, taps, taps}),
         Weight({filters})},
        {{"stride", Ints{stride, stride}},
         {"padding", padding},
         {"groups", groups}});
  }
  static Tensor Relu(const Tensor& x) { return Maximum(x, ScalarLike(x, 0)); }

  void Prefer(std::string name) {
    options_.chooser = [name = std::move(name)](const Decision&) {
      return name;
    };
  }

  // Makes `y` the output, and returns the text of the optimized graph.
  // `planted` are positions and values in the first input.
  std::string Check(
      const Tensor& y,
      const std::vector<std::pair<int64_t, float>>& planted = {}) {
    EXPECT_OK(builder_.Output("y", y));
    options_.remark = [](const Remark& remark) {
      ADD_FAILURE() << remark.ToString();
    };
    const absl::StatusOr<Sdfg> optimized = RunPipeline(sdfg_, options_);
    EXPECT_OK(optimized) << ToText(sdfg_);
    if (!optimized.ok()) return "";
    std::vector<Array> inputs = RandomInputs(sdfg_, random_());
    for (const auto& [position, value] : planted) {
      inputs[0].mutable_elements<float>()[position] = value;
    }
    const auto expected = Interpret(sdfg_, absl::MakeSpan(inputs));
    const auto actual = Interpret(*optimized, absl::MakeSpan(inputs));
    EXPECT_OK(expected);
    EXPECT_OK(actual) << ToText(*optimized);
    if (expected.ok() && actual.ok()) {
      EXPECT_TRUE(AllClose(*actual, *expected, 1e-4)) << ToText(sdfg_);
    }
    return ToText(*optimized);
  }

  std::mt19937_64 random_{1};
  PipelineOptions options_;
  Sdfg sdfg_;
  Builder builder_{sdfg_};
};

class SeededLayersTest : public LayersTest,
                         public testing::WithParamInterface<int> {
 protected:
  SeededLayersTest() { random_.seed(GetParam()); }
};
INSTANTIATE_TEST_SUITE_P(Seeds, SeededLayersTest, testing::Range(0, 16));

TEST_P(SeededLayersTest, Winograd) {
  Prefer(Flip() ? "Winograd 4x4" : "Winograd 2x2");
  const int64_t groups = Pick({1, 1, 2});
  const Tensor x =
      Input({Flip() ? Dynamic("n", 2) : Pick({1, 2}), groups * Pick({3, 8, 11}),
             Pick({4, 7, 8}), Pick({5, 6, 9})});
  const Tensor y =
      Convolve(x, groups * Pick({8, 13, 16}), 3, 1, groups,
               {Pick({0, 1}), Pick({0, 1, 2}), Pick({0, 1}), Pick({0, 1})});
  EXPECT_THAT(Check(Flip() ? Relu(y + Input(y.shape())) : y),
              HasSubstr("_points"));
}

TEST_F(LayersTest, WinogradKeepsNanAndInfinityInTheirPlaces) {
  Prefer("Winograd 4x4");
  EXPECT_THAT(
      Check(Convolve(Input({1, 8, 14, 14}), 8, 3),
            {{0, kInfinity}, {47, -kInfinity}, {400, kNan}, {1567, kNan}}),
      HasSubstr("_points"));
}

TEST_F(LayersTest, WinogradIsChosenByCost) {
  const std::string text =
      Check(Convolve(Relu(Convolve(Input({1, 3, 16, 16}), 64, 3)), 64, 3));
  EXPECT_THAT(text, HasSubstr("_points: float32[38, 17, 80]"));
  EXPECT_THAT(text, Not(HasSubstr("_points: float32[38, 17, 16]")));
}

TEST_F(LayersTest, WinogradIsOffWhenStrict) {
  Prefer("Winograd 4x4");
  options_.float_mode = FloatMode::kStrict;
  EXPECT_THAT(Check(Convolve(Input({1, 8, 8, 8}), 8, 3)),
              Not(HasSubstr("_points")));
}

TEST_P(SeededLayersTest, Attention) {
  const int64_t length = Pick({1, 2, 3, 7, 16, 35});
  const SymInt queries = Flip() ? Unbounded("m", length) : length;
  const SymInt keys = Flip() ? Unbounded("n", Pick({29, 520}))
                             : SymInt(Pick({2, 40, 270, 513}));
  const SymInt features = Flip() ? Unbounded("d", 3) : SymInt(Pick({1, 4}));
  const int64_t shared_heads = Pick({1, 2, 4});
  const auto mask = [&](DType dtype) -> std::optional<Tensor> {
    if (Flip()) return std::nullopt;
    return Input({Pick({1, 4}), Flip() ? queries : 1, keys}, dtype);
  };
  const std::vector<const char*> kinds = {"safe", "plain", "nan_to_zero"};
  const auto results =
      Call("attention",
           {Input({1, 4, queries, features}),
            Input({1, shared_heads, keys, features}),
            Input({1, shared_heads, keys, Flip() ? features : 9}),
            mask(Flip() ? DType::kBool : DType::kFloat32), mask(DType::kBool)},
           {{"causal", Pick({0, 1})},
            {"fill", Flip() ? -3.0 : -double{kInfinity}},
            {"softmax", std::string(kinds[Pick({0, 1, 2})])}});
  ASSERT_OK(results);
  // A query with NaN has no greatest score.
  EXPECT_THAT(Check(results->front(), {{Pick({1, 3}), Flip() ? kNan : 1}}),
              Not(StoresScores(queries, keys)));
}

TEST_P(SeededLayersTest, AttentionGradient) {
  const int64_t length = Pick({1, 7, 35, 200});
  const SymInt queries = Flip() ? Unbounded("m", length) : length;
  const SymInt keys = length < 10 ? Pick({2, 270}) : Pick({5, 21});
  const SymInt features = Flip() ? Unbounded("d", 3) : 4;
  const int64_t shared_heads = Pick({1, 2});
  std::vector<std::optional<Tensor>> operands = {
      Input({1, 2, queries, features}),
      Input({1, shared_heads, keys, features}),
      Input({1, shared_heads, keys, features})};
  if (Flip()) operands.emplace_back(Input({queries, keys}, DType::kBool));
  const Attributes attributes = {{"causal", Pick({0, 1})}};
  const auto forward = Call("attention", operands, attributes);
  ASSERT_OK(forward);
  operands.insert(operands.begin(), {Input(forward->front().shape()),
                                     forward->front(), forward->back()});
  const auto gradients = Call("attention_gradient", operands, attributes);
  ASSERT_OK(gradients);
  EXPECT_THAT(Check(Concatenate({(*gradients)[1], (*gradients)[2]}, 1) +
                    Sum(gradients->front(), {1, 2})),
              Not(StoresScores(queries, keys)));
}

TEST_F(LayersTest, AttentionGivesItsLogSumAndSkipsWhatAConstantMaskHides) {
  constexpr int64_t kQueries = 96;
  constexpr int64_t kKeys = 300;
  Array band(DType::kBool, {kQueries, kKeys});
  for (int64_t i = 0; i < band.size(); ++i) {
    const int64_t query = i / kKeys;
    band.mutable_elements<bool>()[i] =
        query >= 50 && std::abs(3 * query - i % kKeys) < 9;
  }
  const Tensor x = Input({kKeys, 4});
  const auto results = Call("attention", {Input({kQueries, 4}), x, x,
                                          builder_.Constant("band", band)});
  ASSERT_OK(results);
  ASSERT_OK(builder_.Output("log_sum", results->back()));
  EXPECT_THAT(Check(results->front()), HasSubstr("let first_key"));
}

TEST_F(LayersTest, AttentionSkipsNoHiddenKeyThatGivesNan) {
  constexpr int64_t kLength = 130;
  const Tensor x = Input({2, kLength, 4});
  const Tensor other = Input(x.shape());
  const Tensor triangle = builder_.Materialize(builder_.Compute(
      {kLength, kLength},
      [](const Indices& i) { return Scalar::Holds(LessEqual(i[1], i[0])); }));
  const Tensor as_key = CallOne("attention", {other, x, other, triangle});
  const Tensor as_value =
      CallOne("attention", {other, other, x}, {{"causal", int64_t{1}}});
  EXPECT_THAT(
      Check(Concatenate({as_key, as_value}, 0), {{kLength * 4 - 1, kNan}}),
      HasSubstr("let key_count"));
}

TEST_F(LayersTest, DecodingSplitsTheCacheAndKeepsANanBehindItsMask) {
  constexpr int64_t kLength = 1100;
  const Tensor cache = Input({2, kLength, 4});
  const Tensor other = Input(cache.shape());
  const Tensor query = Input({4, 1, 4});
  const Tensor position = Input({1}) * 50.0 + 400.0;
  const Tensor is_filled =
      Cast(Iota(builder_, {kLength}, 0), DType::kFloat32) < position;
  const std::string text = Check(
      Concatenate({CallOne("attention", {query, cache, other, is_filled}),
                   CallOne("attention", {query, other, cache, is_filled})},
                  0),
      {{kLength * 4 - 1, kInfinity}});
  EXPECT_THAT(text, HasSubstr("map part in 0:3 "));
  EXPECT_THAT(text, HasSubstr("let key_count"));
}

TEST_F(LayersTest, DecodingCopiesNeitherItsCacheNorItsRepeatedHeads) {
  const Tensor cache = Input({2, 1, 37, 8});
  sdfg_[sdfg_.Inputs().front()].role = Role::kInOut;
  const Tensor updated = builder_.Materialize(cache);
  ASSERT_OK(builder_.Assign(Slice(updated, 2, 5, 6), Input({2, 1, 1, 8})));
  const Tensor repeated =
      Reshape(builder_.Materialize(Expand(updated, {2, 4, 37, 8})), {8, 37, 8});
  const Tensor y = CallOne("attention", {Input({8, 1, 8}), repeated, repeated});
  ASSERT_OK(builder_.Assign(cache, updated));
  const std::string text = Check(y);
  EXPECT_THAT(text, Not(ContainsRegex("temporary [^\n]*37, 8")));
  EXPECT_THAT(text, HasSubstr("head0 in 0:2"));
}

TEST_F(LayersTest, AttentionWithoutWeightsStillMultipliesItsValues) {
  const Tensor x = Input({40, 4});
  Check(CallOne("attention", {x, x, x},
                {{"softmax", std::string("nan_to_zero")}}),
        {{5, kNan}});
}

TEST_F(LayersTest, AttentionThatIsTypicallyShortButMayBeLongStoresNoScores) {
  const Tensor x = Input({2, Unbounded("n", 3), 8});
  EXPECT_THAT(Check(CallOne("attention", {x, x, x})), Not(HasSubstr("n, n]")));
}

TEST_F(LayersTest, AttentionsOfOneShapeKeepTheirOwnConstantValues) {
  const Tensor x = Input({2, 32, 16});
  const auto attend = [&] {
    return CallOne("attention", {x, Weight({24, 16}), Weight({24, 16})});
  };
  EXPECT_THAT(Check(attend() - attend()), HasSubstr("head0"));
}

TEST_F(LayersTest, ProjectionsAreMergedAndTheirWeightsPrefetched) {
  const Tensor x = Input({32, 24});
  const auto heads = [&](int64_t count) {
    const Tensor y =
        CallOne("linear", {x, Weight({count * 8, 24}), Weight({count * 8})});
    return Transpose(Reshape(y, {32, count, 8}), 0, 1);
  };
  const std::string text =
      Check(CallOne("attention", {heads(4), heads(2), heads(2)}));
  EXPECT_THAT(text, HasSubstr("float32[32, 64]"));
  EXPECT_THAT(text, HasSubstr("prefetch "));
}

TEST_F(LayersTest, AProductOfAFlattenedBatchIsOneTiledKernel) {
  const Tensor rows = Reshape(Input({3, 10, 32}), {30, 32});
  const Tensor y = CallOne("linear", {rows, Weight({48, 32}), Weight({48})});
  const std::string text = Check(Relu(Reshape(y, {3, 10, 48})));
  EXPECT_THAT(text, HasSubstr("w_packed"));
  EXPECT_THAT(text, Not(HasSubstr("temporary")));
}

TEST_P(SeededLayersTest, TheStepsOfARecurrenceAreTiled) {
  const bool is_lstm = Flip();
  const int64_t size = Pick({16, 27});
  const int64_t gates = size * (is_lstm ? 4 : 3);
  const SymInt batch = Flip() ? Dynamic("n", 2) : Pick({1, 5});
  const auto results =
      Call("recurrence",
           {Input({Flip() ? Dynamic("steps", 3) : 4, batch, 6}),
            Weight({gates, 6}), Weight({gates, size}), Input({batch, size}),
            is_lstm ? std::optional(Input({batch, size})) : std::nullopt},
           {{"cell", std::string(is_lstm ? "lstm" : "gru")},
            {"reverse", Pick({0, 1})}});
  ASSERT_OK(results);
  EXPECT_THAT(Check(results->front()), HasSubstr("w_1_packed"));
}

TEST_F(LayersTest, LayersWriteStraightIntoTheirConcatenation) {
  const Tensor x = Input({1, 8, 20, 20});
  const Tensor both =
      Concatenate({Relu(Convolve(x, 16, 1)), Relu(Convolve(x, 8, 5))}, 1);
  EXPECT_THAT(Check(Convolve(builder_.Materialize(both), 8, 5)),
              Not(HasSubstr("select(holds")));
}

TEST_F(LayersTest, NarrowGroupsOfFiltersCopyNoWindows) {
  const Tensor x = Relu(Convolve(Input({1, 8, 24, 24}), 32, 1));
  EXPECT_THAT(Check(Convolve(x, 32, 5, 1, 8)), HasSubstr("lane in 0:4 vector"));
}

TEST_F(LayersTest, AMatrixVectorProductReadsSeveralStreams) {
  EXPECT_THAT(Check(CallOne("linear", {Input({1, 5}), Weight({131, 5})})),
              HasSubstr("w_packed: float32[17, 5, 8]"));
}

TEST_F(LayersTest, ASoftmaxPrefetchesItsNextRow) {
  options_.target.l2_bytes = 4 << 10;
  EXPECT_THAT(Check(CallOne("softmax", {Input({40, 200})}, {{"axis", -1}})),
              HasSubstr("prefetch x[row0, 32*step] + 216"));
}

TEST_P(SeededLayersTest, DepthFirstFusion) {
  options_.target.l2_bytes = 32 << 10;
  const Tensor x = Input({Flip() ? Dynamic("n", 2) : Pick({1, 3}), 4,
                          Pick({32, 37, 40}), Pick({9, 12})});
  const Tensor wide = Relu(Convolve(x, 32, 1));
  const int64_t stride = Pick({1, 2});
  const Tensor filtered =
      Flip() ? Relu(Convolve(wide, 32, Pick({3, 5}), stride, 32))
             : CallOne("max_pool", {wide},
                       {{"window", Ints{3, 3}},
                        {"stride", Ints{stride, stride}},
                        {"padding", Ints(4, 1)}});
  const Tensor y = Convolve(filtered, Pick({4, 8}), 1);
  EXPECT_THAT(Check(y.shape() == x.shape() ? y + x : y), HasSubstr("_strip"));
}

TEST_F(LayersTest, LayersStayApartWhereTheLastOverwritesTheirInput) {
  options_.target.l2_bytes = 32 << 10;
  const Tensor x = builder_.Materialize(Exp(Input({1, 8, 40, 12})));
  const Tensor wide = Relu(Convolve(x, 32, 1));
  ASSERT_OK(builder_.Assign(x, Convolve(Convolve(wide, 32, 3, 1, 32), 8, 1)));
  Check(x * 2.0);
}

}  // namespace
}  // namespace polyloom
