#include "sdfg/builder/builder.h"

#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/interpreter/interpreter.h"
#include "sdfg/io/text.h"
#include "sdfg/support/testing.h"

namespace polyloom {
namespace {

constexpr std::nullopt_t kOpen = std::nullopt;

Literal Real(double value) { return Literal::Float(DType::kFloat32, value); }

class BuilderTest : public testing::Test {
 protected:
  // An input that holds 0, 1, 2, ... Symbols take their typical values.
  Tensor Count(const Shape& shape) {
    std::vector<int64_t> sizes;
    for (const SymInt& size : shape) sizes.push_back(Typical(size));
    const auto elements =
        inputs_.emplace_back(DType::kFloat32, sizes).mutable_elements<float>();
    std::iota(elements.begin(), elements.end(), 0);
    return builder_.Input("x", DType::kFloat32, shape);
  }

  // The type and the elements, as in "float32[2] 0.5 1", or the error.
  std::string Evaluate(const Tensor& value) {
    const absl::Status status = builder_.Output("y", value);
    if (!status.ok()) return std::string(status.message());
    std::vector<Array> inputs = inputs_;
    const Array result =
        Interpret(sdfg_, absl::MakeSpan(inputs)).value().back();
    std::string text = result.TypeString();
    for (int64_t i = 0; i < result.size(); ++i) {
      absl::StrAppend(&text, " ", result.At(i).AsDouble());
    }
    return text;
  }

  Sdfg sdfg_;
  Builder builder_{sdfg_};
  std::vector<Array> inputs_;
  const SymInt n_ = Symbol{"n", {0, Interval::kNoMax}, 1, 3};
};

TEST_F(BuilderTest, AFormulaOfViewsBecomesOneMap) {
  builder_.set_location({"m.py", 3, ""});
  const Tensor x = Count({n_, 4});
  ASSERT_OK(
      builder_.Output("y", Exp(Transpose(Slice(x, 1, 1, kOpen, 2), 0, 1))));
  ASSERT_EQ(sdfg_.body.size(), 1);
  EXPECT_EQ(ToText(sdfg_, sdfg_.body[0]),
            R"(map i0 in 0:2, i1 in 0:n @("m.py", 3, "") {
  y[i0, i1] = exp(x[i1, 2*i0 + 1])
}
)");
}

TEST_F(BuilderTest, Broadcasts) {
  const Tensor column = Count({2, 1});
  const Tensor row = Count({n_});
  EXPECT_EQ(Evaluate(column * 10 + row), "float32[2, 3] 0 1 2 10 11 12");
  EXPECT_EQ(Evaluate(Maximum(column, -row + 1)), "float32[2, 3] 1 0 0 1 1 1");
  EXPECT_EQ(Evaluate(Where(Cast(column, DType::kBool), Minimum(row, column),
                           Rsqrt(ScalarLike(row, 4)))),
            "float32[2, 3] 0.5 0.5 0.5 0 1 1");
  EXPECT_EQ(Evaluate(Expand(column, {1, 2, 2})), "float32[1, 2, 2] 0 0 1 1");
}

TEST_F(BuilderTest, ComputesFromIndexLambdas) {
  const Tensor x = Count({n_, n_});
  EXPECT_EQ(
      Evaluate(builder_.Compute(
          {n_}, [&](const Indices& i) { return x({i[0], n_ - 1 - i[0]}); })),
      "float32[3] 2 4 6");
}

TEST_F(BuilderTest, Reduces) {
  const Tensor x = Count({2, n_});
  EXPECT_EQ(Evaluate(Sum(x, {0})), "float32[1, 3] 3 5 7");
  EXPECT_EQ(Evaluate(x - Mean(x, TrailingAxes(1))),
            "float32[2, 3] -1 0 1 -1 0 1");
  EXPECT_EQ(Evaluate(Reduce(Combiner::kMax, -x - 1, {0, 1})),
            "float32[1, 1] -1");
  EXPECT_EQ(Evaluate(Squeeze(Reduce(Combiner::kMul, x, {1}), {1})),
            "float32[2] 0 60");
  EXPECT_EQ(Evaluate(Sum(Count({0, 2}), {0})), "float32[1, 2] 0 0");
}

TEST_F(BuilderTest, LongSumsDoNotDrift) {
  EXPECT_EQ(Evaluate(Sum(builder_.Fill({1000000}, Real(0.1)), {0})),
            "float32[1] 100000");
}

TEST_F(BuilderTest, SlicesAsPythonDoes) {
  for (const SymInt& size : {SymInt(5), n_ + 2}) {
    const Tensor x = Count({size});
    EXPECT_EQ(Evaluate(Slice(x, 0, 1, -1)), "float32[3] 1 2 3");
    EXPECT_EQ(Evaluate(Slice(x, 0, -3, kOpen)), "float32[3] 2 3 4");
    EXPECT_EQ(Evaluate(Slice(x, 0, -99, 99, 3)), "float32[2] 0 3");
    EXPECT_EQ(Evaluate(Slice(x, 0, 3, INT64_MAX)), "float32[2] 3 4");
    EXPECT_EQ(Evaluate(Slice(x, 0, kOpen, kOpen, -2)), "float32[3] 4 2 0");
    EXPECT_EQ(Evaluate(Slice(x, 0, 99, 2, -1)), "float32[2] 4 3");
    EXPECT_EQ(Evaluate(Slice(x, 0, 1, INT64_MIN, -1)), "float32[2] 1 0");
    EXPECT_EQ(Evaluate(Slice(x, 0, 4, 2)), "float32[0]");
  }
}

TEST_F(BuilderTest, PermutesAndReshapes) {
  for (const SymInt& size : {SymInt(3), n_}) {
    const Tensor x = Count({2, size});
    const Tensor turned = Permute(Unsqueeze(x, 0), {-1, 0, 1});
    EXPECT_EQ(Evaluate(turned), "float32[3, 1, 2] 0 3 1 4 2 5");
    EXPECT_EQ(Evaluate(Reshape(turned, {2, -1})), "float32[2, 3] 0 3 1 4 2 5");
    EXPECT_EQ(Evaluate(Reshape(x, {-1})), "float32[6] 0 1 2 3 4 5");
    EXPECT_EQ(Evaluate(Transpose(Reshape(x, {size, 2}), 0, 1)),
              "float32[2, 3] 0 2 4 1 3 5");
  }
  EXPECT_EQ(Evaluate(Reshape(Count({0, 2}), {3, 0})), "float32[3, 0]");
}

TEST_F(BuilderTest, PadsAndConcatenates) {
  const Tensor x = Count({n_});
  EXPECT_EQ(Evaluate(Pad(x + 1, {1}, {2}, Real(0))), "float32[6] 0 1 2 3 0 0");
  EXPECT_EQ(Evaluate(Pad(x, {-1}, {1}, Real(-INFINITY))),
            "float32[3] 1 2 -inf");
  EXPECT_EQ(Evaluate(Pad(Pad(x, {1}, {0}, Real(7)), {1}, {-1}, Real(8))),
            "float32[4] 8 7 0 1");
  EXPECT_EQ(Evaluate(Concatenate({x + 5, Count({0}), Count({2}), x}, 0)),
            "float32[8] 5 6 7 0 1 0 1 2");
}

TEST_F(BuilderTest, AssignmentReadsBeforeItWrites) {
  const Tensor stored = builder_.Materialize(Count({4}));
  ASSERT_OK(
      builder_.Assign(Slice(stored, 0, 1, kOpen), Slice(stored, 0, 0, 3)));
  EXPECT_EQ(Evaluate(stored), "float32[4] 0 0 1 2");
}

TEST_F(BuilderTest, ErrorsPassThroughFormulas) {
  const Tensor x = Count({2, 3});
  for (const auto& [tensor, message] :
       std::vector<std::pair<Tensor, const char*>>{
           {x + Count({2}), "[2, 3] and [2] do not broadcast"},
           {x + Cast(x, DType::kInt32), "cannot mix float32 and int32"},
           {Sum(x, {2}), "rank 2 has no axis 2"},
           {Sum(x, {1, -1}), "axis 1 is named twice"},
           {Slice(x, 0, 0, 1, 0), "cannot be 0"},
           {Permute(x, {0}), "no order of the axes"},
           {Reshape(x, {4, -1}), "cannot reshape"},
           {Reshape(x, {-1, -1}), "ambiguous"},
           {Squeeze(x, {0}), "cannot squeeze"},
           {Reshape(x, Shape(129, 1)), "129 axes, and the limit is 128"},
           {builder_.Input("z", DType::kBool, Shape(129, 1)),
            "z: there are 129"},
           {Expand(x, {4, 3}), "cannot expand"},
           {Pad(x, {0, -2}, {0, -2}, Real(0)), "can never be valid"},
           {Concatenate({x, Count({3, 3})}, 1), "cannot concatenate"},
       }) {
    EXPECT_THAT(builder_.Output("y", Exp(Mean(tensor * 2, {}))),
                FailsWith(message));
  }
  EXPECT_THAT(builder_.Assign(x + 1, x), FailsWith("only a view"));
  EXPECT_TRUE(sdfg_.body.empty());
}

}  // namespace
}  // namespace polyloom
