#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numeric>
#include <optional>
#include <random>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "sdfg/builder/builder.h"
#include "sdfg/interpreter/interpreter.h"
#include "sdfg/interpreter/testing.h"
#include "sdfg/ops/call.h"
#include "sdfg/support/testing.h"

namespace polyloom {
namespace {

using Ints = std::vector<int64_t>;
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInf = std::numeric_limits<float>::infinity();

Array Floats(const Ints& shape, const std::vector<float>& elements) {
  return Array::Of(shape, elements);
}
Array Longs(const Ints& shape, const Ints& elements) {
  return Array::Of(shape, elements);
}

// `first_shape` stands for the shape of the first input, if it is given.
absl::StatusOr<std::vector<Array>> Evaluate(
    std::string_view op, std::vector<Array> inputs,
    const Attributes& attributes,
    const std::optional<Shape>& first_shape = {}) {
  Sdfg sdfg;
  Builder builder(sdfg);
  std::vector<std::optional<Tensor>> operands;
  for (const Array& input : inputs) {
    const Shape shape(input.shape().begin(), input.shape().end());
    operands.emplace_back(
        builder.Input("input", input.dtype(),
                      operands.empty() ? first_shape.value_or(shape) : shape));
  }
  ASSIGN_OR_RETURN(const auto results, Call(op, operands, attributes));
  for (const Tensor& result : results) {
    RETURN_IF_ERROR(builder.Output("output", result));
  }
  return Interpret(sdfg, absl::MakeSpan(inputs));
}

testing::AssertionResult Gives(std::string_view op,
                               const std::vector<Array>& inputs,
                               const Attributes& attributes,
                               const Array& expected) {
  const auto actual = Evaluate(op, inputs, attributes);
  if (!actual.ok()) return testing::AssertionFailure() << actual.status();
  return AllClose(*actual, {expected}, 1e-6);
}

std::vector<float> WithTies(int64_t size, std::mt19937& random) {
  const std::vector<float> pool = {kNan, -kNan, kInf, -kInf, 0,    -0.0,
                                   1,    -1,    2.5,  -3,    1e-40};
  std::vector<float> values(size);
  for (float& value : values) value = pool[random() % pool.size()];
  return values;
}

Ints StableOrder(const std::vector<float>& values, bool descending) {
  Ints order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](int64_t i, int64_t j) {
    const float a = values[descending ? j : i];
    const float b = values[descending ? i : j];
    return a < b || (!std::isnan(a) && std::isnan(b));
  });
  return order;
}

TEST(TopK, IsTheStartOfAStableSort) {
  std::mt19937 random(1);
  for (const int64_t size : {0, 1, 2, 3, 8, 37, 128, 129, 330}) {
    for (const int64_t count :
         {int64_t{0}, size / 32, size / 4, (size + 1) / 2, size}) {
      for (const int64_t descending : {0, 1}) {
        const std::vector<float> values = WithTies(size, random);
        ASSERT_OK_AND_ASSIGN(const auto results,
                             Evaluate("top_k", {Floats({size, 1}, values)},
                                      {{"axis", 0},
                                       {"count", SymInt(count)},
                                       {"descending", descending}}));
        Ints order = StableOrder(values, descending != 0);
        order.resize(count);
        std::vector<float> first;
        for (const int64_t i : order) first.push_back(values[i]);
        EXPECT_TRUE(AllClose(
            results, {Floats({count, 1}, first), Longs({count, 1}, order)}, 0))
            << count << " of " << size;
      }
    }
  }
}

TEST(TopK, SortsRowsOfAnyLength) {
  std::mt19937 random(2);
  const SymInt n = Symbol{.name = "j0", .range = {0, 200}, .typical = 9};
  for (const int64_t size : {0, 1, 2, 23, 200}) {
    const std::vector<float> values = WithTies(size, random);
    ASSERT_OK_AND_ASSIGN(
        const auto results,
        Evaluate("top_k", {Floats({size}, values)},
                 {{"axis", 0}, {"count", n}, {"descending", 0}}, Shape{n}));
    EXPECT_TRUE(results[1] == Longs({size}, StableOrder(values, false)));
  }
}

TEST(TopK, SortsIntegersOfAnyRange) {
  std::mt19937_64 random(3);
  constexpr int64_t kSize = 100;
  for (const int bits : {1, 8, 9, 17, 63, 64}) {
    Ints values(kSize);
    for (int64_t& value : values) {
      value = static_cast<int64_t>(random()) >> (64 - bits);
    }
    ASSERT_OK_AND_ASSIGN(
        const auto results,
        Evaluate("top_k", {Longs({kSize}, values)},
                 {{"axis", 0}, {"count", SymInt(kSize)}, {"descending", 0}}));
    std::ranges::sort(values);
    EXPECT_TRUE(results[0] == Longs({kSize}, values)) << bits << " bits";
  }
}

TEST(PositionOfRank, AgreesWithAStableSort) {
  std::mt19937 random(4);
  for (const int64_t size : {1, 2, 30}) {
    const std::vector<float> values = WithTies(size, random);
    const Ints order = StableOrder(values, false);
    for (int64_t rank = -1; rank <= size; ++rank) {
      const int64_t position = order[std::clamp<int64_t>(rank, 0, size - 1)];
      EXPECT_TRUE(Gives("position_of_rank",
                        {Floats({size}, values), Longs({1}, {rank})},
                        {{"axis", 0}}, Longs({1}, {position})))
          << rank << " of " << size;
    }
  }
}

TEST(ArgMax, FindsTheFirstExtremeOrNan) {
  const Array x =
      Floats({3, 3}, {1, 7, 7, kInf, kNan, kNan, -kInf, -kInf, -kInf});
  EXPECT_TRUE(Gives("arg_max", {x}, {{"axis", 1}}, Longs({3, 1}, {1, 1, 0})));
  EXPECT_TRUE(Gives("arg_min", {x}, {{"axis", 0}}, Longs({1, 3}, {2, 1, 1})));
}

TEST(Scan, RunsAlongOneAxis) {
  const Array x = Floats({2, 2}, {1, 2, 3, -4});
  EXPECT_TRUE(Gives("scan", {x}, {{"axis", 0}, {"combiner", "add"}},
                    Floats({2, 2}, {1, 2, 4, -2})));
  EXPECT_TRUE(Gives("scan", {x}, {{"axis", -1}, {"combiner", "max"}},
                    Floats({2, 2}, {1, 2, 3, 3})));
  EXPECT_TRUE(Gives("scan", {Floats({4}, {-kInf, 0, 0, kInf})},
                    {{"axis", 0}, {"combiner", "logaddexp"}},
                    Floats({4}, {-kInf, 0, std::log(2.0F), kInf})));
}

TEST(SearchSorted, TakesEitherSideOfTies) {
  const Array sorted = Floats({4}, {1, 2, 2, 5});
  const Array x = Floats({2, 2}, {0, 2, 5, kNan});
  EXPECT_TRUE(
      Gives("search_sorted", {sorted, x}, {}, Longs({2, 2}, {0, 1, 3, 4})));
  EXPECT_TRUE(Gives("search_sorted", {sorted, x}, {{"right", 1}},
                    Longs({2, 2}, {0, 3, 4, 4})));
}

TEST(GatherAndScatter, PassOverWhatIsOutOfRange) {
  const Array x = Floats({2, 3}, {1, 2, 3, 4, 5, 6});
  const Array index = Longs({4}, {2, -1, 2, 3});
  const Array updates = Floats({4}, {10, 20, 30, 40});
  EXPECT_TRUE(Gives("gather", {x, index}, {{"axis", 1}},
                    Floats({2, 4}, {3, 0, 3, 0, 6, 0, 6, 0})));
  EXPECT_TRUE(Gives("scatter", {x, updates, index}, {{"axis", 1}},
                    Floats({2, 3}, {1, 2, 30, 4, 5, 30})));
  EXPECT_TRUE(Gives("scatter", {x, updates, index},
                    {{"axis", 1}, {"combiner", "add"}},
                    Floats({2, 3}, {1, 2, 43, 4, 5, 46})));
}

TEST(SumBags, SkipsWhatIsOutOfRange) {
  EXPECT_TRUE(Gives("sum_bags",
                    {Floats({2, 2}, {1, 2, 3, 4}), Longs({4}, {1, -1, 0, 2}),
                     Longs({3}, {0, 3, 2}), Longs({3}, {3, 1, 9}),
                     Floats({4}, {2, kNan, 10, kNan})},
                    {}, Floats({3, 2}, {16, 28, 0, 0, 10, 20})));
}

TEST(Validation, SaysWhatIsWrong) {
  const Array x = Floats({2}, {1, 2});
  const Array index = Longs({1}, {0});
  EXPECT_THAT(Evaluate("gather", {x, x}, {{"axis", 0}}),
              FailsWith("the index must be a int64[2]"));
  EXPECT_THAT(Evaluate("gather", {x, index, index}, {{"axis", 0}}),
              FailsWith("too many indices"));
  EXPECT_THAT(Evaluate("scan", {x}, {{"axis", 0}, {"combiner", "or"}}),
              FailsWith("\"or\" is no combiner"));
  EXPECT_THAT(Evaluate("top_k", {x},
                       {{"axis", 0}, {"count", SymInt(3)}, {"descending", 0}}),
              FailsWith("cannot take 3 of 2"));
}

}  // namespace
}  // namespace polyloom
