#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "sdfg/builder/builder.h"
#include "sdfg/interpreter/interpreter.h"
#include "sdfg/interpreter/testing.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/expand.h"
#include "sdfg/ops/infer.h"
#include "sdfg/support/testing.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

using Ints = std::vector<int64_t>;
using Inputs = std::vector<std::optional<Array>>;
constexpr DType kFloat = DType::kFloat32;

Array Floats(const Ints& shape, const std::vector<float>& elements) {
  return Array::Of(shape, elements);
}

absl::StatusOr<std::vector<Array>> Evaluate(std::string_view op,
                                            const Inputs& inputs,
                                            const Attributes& attributes) {
  Sdfg sdfg;
  Builder builder(sdfg);
  std::vector<std::optional<Tensor>> operands;
  for (const std::optional<Array>& input : inputs) {
    operands.emplace_back();
    if (input) operands.back() = builder.Constant("input", *input);
  }
  ASSIGN_OR_RETURN(const auto results, Call(op, operands, attributes));
  for (const Tensor& result : results) {
    RETURN_IF_ERROR(builder.Output("output", result));
  }
  RETURN_IF_ERROR(ExpandLibraryNodes(sdfg));
  return Interpret(sdfg, {});
}

testing::AssertionResult Gives(std::string_view op, const Inputs& inputs,
                               const Attributes& attributes,
                               const std::vector<Array>& expected) {
  const auto actual = Evaluate(op, inputs, attributes);
  if (!actual.ok()) return testing::AssertionFailure() << actual.status();
  return AllClose(*actual, expected, 1e-5);
}

TEST(Convolution, MatchesLoops) {
  const Array x = RandomArray(kFloat, {2, 4, 7, 6}, 1);
  const Array w = RandomArray(kFloat, {6, 2, 3, 2}, 2);
  const Array bias = RandomArray(kFloat, {6}, 3);
  std::vector<float> y;
  for (int i = 0; i < 2 * 6 * 3 * 5; ++i) {
    const int n = i / 90, k = i / 15 % 6, row = i / 5 % 3, column = i % 5;
    double sum = bias.At(k).AsDouble();
    for (int j = 0; j < 2 * 3 * 2; ++j) {
      const int c = (k / 3 * 2) + (j / 6);
      const int r = (2 * row) + (j / 2 % 3) - 1;
      const int s = column + (3 * (j % 2));
      if (r < 0 || s >= 6) continue;
      sum += x.At((n * 168) + (c * 42) + (r * 6) + s).AsDouble() *
             w.At((k * 12) + j).AsDouble();
    }
    y.push_back(static_cast<float>(sum));
  }
  EXPECT_TRUE(Gives("convolution", {x, w, bias},
                    {{"stride", Ints{2, 1}},
                     {"padding", Ints{1, 0, 0, 2}},
                     {"dilation", Ints{1, 3}},
                     {"groups", 2}},
                    {Floats({2, 6, 3, 5}, y)}));
}

TEST(Matmul, BroadcastsBatchesAndTakesVectors) {
  const Array m = Floats({2, 2}, {1, 2, 3, 4});
  const Array v = Floats({2}, {1, -1});
  const Array rows = Floats({2, 1, 2}, {1, 0, 1, 1});
  EXPECT_TRUE(
      Gives("matmul", {rows, m}, {}, {Floats({2, 1, 2}, {1, 2, 4, 6})}));
  EXPECT_TRUE(Gives("matmul", {m, v}, {}, {Floats({2}, {-1, -1})}));
  EXPECT_TRUE(Gives("matmul", {v, m}, {}, {Floats({2}, {-2, -2})}));
  EXPECT_TRUE(Gives("matmul", {v, v}, {}, {Floats({}, {2})}));
}

TEST(Pooling, CountsWhatLiesInside) {
  const Array x = Floats({4}, {-1, -2, -3, -4});
  Attributes window = {{"window", Ints{3}},
                       {"stride", Ints{2}},
                       {"padding", Ints{1, 1}},
                       {"ceil_mode", 1}};
  EXPECT_TRUE(Gives("max_pool", {x}, window, {Floats({3}, {-1, -2, -4})}));
  EXPECT_TRUE(Gives("avg_pool", {x}, window, {Floats({3}, {-1.5, -3, -4})}));
  EXPECT_TRUE(Gives("avg_pool", {x}, window.Set("count_include_pad", 1),
                    {Floats({3}, {-1, -3, -2})}));
  EXPECT_TRUE(Gives("avg_pool", {x}, window.Set("divisor", -1),
                    {Floats({3}, {3, 9, 4})}));
  EXPECT_TRUE(Gives(
      "avg_pool", {x},
      {{"window", Ints{2}}, {"dilation", Ints{2}}, {"padding", Ints{1, 1}}},
      {Floats({4}, {-2, -2, -3, -3})}));
  EXPECT_TRUE(Gives("adaptive_avg_pool", {x}, {{"output_size", Ints{3}}},
                    {Floats({3}, {-1.5, -2.5, -3.5})}));
}

TEST(BatchNorm, IndexesStatisticsByTheChannelAlone) {
  const Array x = Floats({2, 2}, {1, 2, 3, 4});
  const Array mean = Floats({2}, {1, 2});
  const Array variance = Floats({2}, {3, 15});
  EXPECT_TRUE(Gives("batch_norm", {x, mean, variance},
                    {{"epsilon", 1.0}, {"axis", 0}},
                    {Floats({2, 2}, {0, 0.5, 0.25, 0.5})}));
  EXPECT_TRUE(Gives("batch_norm", {x, mean, variance, variance, mean},
                    {{"epsilon", 1.0}, {"axis", -1}},
                    {Floats({2, 2}, {1, 2, 4, 9.5})}));
}

TEST(LayerNorm, GivesItsStatistics) {
  const Array x = Floats({2, 1, 2}, {1e4 - 3, 1e4 + 3, 7, 7});
  EXPECT_TRUE(
      Gives("layer_norm", {x, std::nullopt, Floats({1, 2}, {1, 2})},
            {{"epsilon", 16.0}, {"axis", 1}},
            {Floats({2, 1, 2}, {0.4, 2.6, 1, 2}), Floats({2, 1, 1}, {1e4, 7}),
             Floats({2, 1, 1}, {0.2, 0.25})}));
}

TEST(Softmax, DoesNotOverflow) {
  constexpr float kInf = std::numeric_limits<float>::infinity();
  const Array x = Floats({2, 2}, {500, -kInf, 500, 1});
  const float half = std::log(0.5F);
  EXPECT_TRUE(
      Gives("softmax", {x}, {{"axis", 0}}, {Floats({2, 2}, {0.5, 0, 0.5, 1})}));
  EXPECT_TRUE(Gives("log_softmax", {x}, {{"axis", 0}},
                    {Floats({2, 2}, {half, -kInf, half, 0})}));
  EXPECT_TRUE(Gives("log_softmax", {x}, {{"axis", 0}, {"precise", 1}},
                    {Floats({2, 2}, {half, -kInf, half, 0})}));
}

TEST(Reductions, GiveKnownValues) {
  const Array x = Floats({2, 2}, {1, 3, -2, 6});
  Attributes rows = {{"axes", Ints{-1}}};
  EXPECT_TRUE(Gives("sum", {x}, rows, {Floats({2}, {4, 4})}));
  EXPECT_TRUE(Gives("mean", {x}, rows, {Floats({2}, {2, 2})}));
  EXPECT_TRUE(Gives("prod", {x}, rows, {Floats({2}, {3, -12})}));
  EXPECT_TRUE(Gives("max", {x}, rows, {Floats({2}, {3, 6})}));
  EXPECT_TRUE(Gives("min", {x}, rows, {Floats({2}, {1, -2})}));
  EXPECT_TRUE(Gives("var", {x}, rows.Set("correction", 1.0).Set("keep_axes", 1),
                    {Floats({2, 1}, {2, 32})}));
}

TEST(Elementwise, BroadcastsAndViews) {
  const Array x = Floats({2, 2}, {1, 2, 3, 4});
  const Array column = Floats({2, 1}, {1, 2});
  EXPECT_TRUE(Gives("elementwise", {x, column}, {{"op", "sub"}},
                    {Floats({2, 2}, {0, 1, 1, 2})}));
  EXPECT_TRUE(Gives("cast", {column}, {{"dtype", "int8"}},
                    {Array::Of<int8_t>({2, 1}, {1, 2})}));
  EXPECT_TRUE(Gives("slice", {Floats({4}, {1, 2, 3, 4})},
                    {{"axis", 0}, {"begin", SymInt(-2)}, {"step", -2}},
                    {Floats({2}, {3, 1})}));
  EXPECT_TRUE(Gives("permute", {x}, {{"order", Ints{1, 0}}},
                    {Floats({2, 2}, {1, 3, 2, 4})}));
  EXPECT_TRUE(Gives("reshape", {x}, {{"shape", Shape{-1}}},
                    {Floats({4}, {1, 2, 3, 4})}));
  EXPECT_TRUE(Gives("expand", {column}, {{"shape", Shape{2, 2}}},
                    {Floats({2, 2}, {1, 1, 2, 2})}));
}

TEST(Inference, KeepsSizesSymbolic) {
  const SymInt n = Symbol{"n", {1, 64}};
  ASSERT_OK_AND_ASSIGN(
      const auto types,
      InferResults("convolution",
                   {{{kFloat, {n, 3, 4 * n}}}, {{kFloat, {8, 3, 3}}}},
                   {{"stride", Ints{2}}, {"padding", Ints{1, 1}}}));
  EXPECT_EQ(types.at(0).shape, (Shape{n, 8, 2 * n}));
}

TEST(Validation, SaysWhatIsWrong) {
  const Array x(kFloat, {1, 4, 5});
  const Array w(kFloat, {2, 4, 3});
  const Array three(kFloat, {3});
  EXPECT_THAT(Evaluate("conv", {x}, {}), FailsWith("no operator \"conv\""));
  EXPECT_THAT(Evaluate("matmul", {x}, {}), FailsWith("input 1 is missing"));
  EXPECT_THAT(Evaluate("matmul", {x, x, x}, {}), FailsWith("at most 2"));
  EXPECT_THAT(Evaluate("matmul", {x, three}, {}),
              FailsWith("matmul: cannot multiply a float32[1, 4, 5] by"));
  EXPECT_THAT(Evaluate("convolution", {x, w}, {{"strides", Ints{1}}}),
              FailsWith("\"strides\" is unknown"));
  EXPECT_THAT(Evaluate("convolution", {x, w}, {{"stride", Ints{0}}}),
              FailsWith("\"stride\" must be 1 numbers of at least 1"));
  EXPECT_THAT(Evaluate("convolution", {x, w}, {{"dilation", Ints{3}}}),
              FailsWith("the window [3] does not fit"));
  EXPECT_THAT(Evaluate("convolution", {x, w}, {{"groups", 2}}),
              FailsWith("in 2 groups"));
  EXPECT_THAT(Evaluate("batch_norm", {x, three, three},
                       {{"epsilon", 0.1}, {"axis", 1}}),
              FailsWith("the mean must be a float32[4], not a float32[3]"));
  EXPECT_THAT(Evaluate("softmax", {x}, {}), FailsWith("\"axis\" is missing"));
  EXPECT_THAT(Evaluate("softmax", {x}, {{"axis", 3}}), FailsWith("no axis 3"));
  EXPECT_THAT(Evaluate("softmax", {Array(DType::kInt32, {2})}, {{"axis", 0}}),
              FailsWith("must hold floats"));
}

// y[i] = sum(x[i]), with the call inside a map over i.
Sdfg RowSums() {
  Sdfg sdfg;
  Builder builder(sdfg);
  const ContainerId x =
      builder.Input("x", kFloat, {2, 3}).AsView()->memlet.container;
  const ContainerId y = sdfg.Add({"y", kFloat, {2}, Role::kOutput});
  const Symbol i = MakeIterator("i0", 0, 2);
  const Shape row = {3};
  const LibraryNode call = {"sum",
                            {{"axes", Ints{0}}},
                            {View{{x, {i, AxesOf(row)[0]}}, row}},
                            {View{{y, {i}}, {}}}};
  builder.Append(Map{{{i, 0, 2}}, {{call, {"model.py", 7, "total"}}}});
  return sdfg;
}

TEST(Expansion, GivesEachIterationItsOwnScratch) {
  Sdfg sdfg = RowSums();
  ASSERT_OK(ExpandLibraryNodes(sdfg));
  const Map& map = *sdfg.body.at(0).As<Map>();
  EXPECT_EQ(map.locals.size(), 1);
  for (const Node& node : map.body) {
    ForEachNode(node, [](const Node& inner) {
      EXPECT_EQ(inner.As<LibraryNode>(), nullptr);
      EXPECT_EQ(inner.location.ToString(), "model.py:7 (total)");
    });
  }
  std::vector inputs = {Floats({2, 3}, {1, 2, 3, 4, 5, 6})};
  ASSERT_OK_AND_ASSIGN(const auto y, Interpret(sdfg, absl::MakeSpan(inputs)));
  EXPECT_TRUE(AllClose(y, {Floats({2}, {6, 15})}, 0));
}

TEST(Expansion, LeavesTheGraphAloneOnFailure) {
  Sdfg sdfg = RowSums();
  auto& call = *sdfg.body[0].As<Map>()->body[0].As<LibraryNode>();
  call.attributes.Set("keep_axes", 1);
  const Sdfg before = sdfg;
  EXPECT_THAT(ExpandLibraryNodes(sdfg),
              FailsWith("model.py:7 (total): sum: output 0 is a float32[], but "
                        "the result is a float32[1]"));
  EXPECT_TRUE(sdfg == before);
}

}  // namespace
}  // namespace polyloom
