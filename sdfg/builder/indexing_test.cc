#include "sdfg/builder/indexing.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/interpreter/interpreter.h"
#include "sdfg/io/json.h"
#include "sdfg/io/text.h"
#include "sdfg/io/text_parser.h"
#include "sdfg/support/testing.h"
#include "sdfg/validate/measured_sizes.h"

namespace polyloom {
namespace {

class IndexingTest : public testing::Test {
 protected:
  Tensor Ints(const std::vector<int64_t>& shape,
              const std::vector<int64_t>& elements) {
    return builder_.Constant("c", Array::Of<int64_t>(shape, elements));
  }

  // The type and the elements, or the error.
  std::string Evaluate(const Tensor& value) {
    EXPECT_OK(builder_.Output("y", value));
    EXPECT_EQ(FromJson(ToJson(sdfg_)).value(), sdfg_);
    EXPECT_EQ(ToText(ParseText(ToText(sdfg_)).value()), ToText(sdfg_));
    const auto outputs = Interpret(sdfg_, {});
    if (!outputs.ok()) return std::string(outputs.status().message());
    std::string text = outputs->back().TypeString();
    for (int64_t i = 0; i < outputs->back().size(); ++i) {
      absl::StrAppend(&text, " ", outputs->back().At(i).ToString());
    }
    return text;
  }

  Sdfg sdfg_;
  Builder builder_{sdfg_};
};

TEST_F(IndexingTest, GatherReadsZeroOutOfRange) {
  const Tensor rows = Ints({5, 1}, {2, -1, 0, 3, INT64_MIN});
  EXPECT_EQ(Evaluate(Gather(Ints({3, 2}, {1, 2, 3, 4, 5, 6}),
                            {rows, Iota(builder_, {2}, 0)})),
            "int64[5, 2] 5 6 0 0 1 2 0 0 0 0");
}

TEST_F(IndexingTest, GatherByPositionIsAView) {
  const Tensor odd = Iota(builder_, {3}, 0) * 2.0 + 1.0;
  const Tensor gathered = Gather(Ints({5}, {1, 2, 3, 4, 5}), {odd});
  EXPECT_TRUE(gathered.AsView().has_value());
  EXPECT_EQ(Evaluate(gathered), "int64[3] 2 4 0");
}

TEST_F(IndexingTest, ScatterKeepsTheLastOrCombines) {
  const Tensor at = Ints({4}, {1, 7, 1, 0});
  const Tensor values = Ints({4}, {10, 20, 30, 40});
  const Tensor target = builder_.Materialize(Ints({3}, {1, 2, 3}));
  ASSERT_OK(Scatter(target, {at}, values));
  EXPECT_EQ(Evaluate(target), "int64[3] 40 30 3");
  ASSERT_OK(Scatter(target, {at}, values, Combiner::kAdd));
  EXPECT_EQ(Evaluate(target), "int64[3] 80 70 3");
}

TEST_F(IndexingTest, ScatterReadsItsTargetFirst) {
  const Tensor target = builder_.Materialize(Ints({3}, {1, 2, 0}));
  ASSERT_OK(Scatter(target, {target}, target));
  EXPECT_EQ(Evaluate(target), "int64[3] 0 1 2");
}

TEST_F(IndexingTest, RequireFailsTheCall) {
  const Tensor x = Ints({3}, {1, 2, 0});
  ASSERT_OK(builder_.Require(Cast(x + 1.0, DType::kBool), "is minus one"));
  EXPECT_EQ(Evaluate(x), "int64[3] 1 2 0");
  builder_.set_location({"model.py", 3});
  ASSERT_OK(builder_.Require(Cast(x, DType::kBool), "is zero"));
  EXPECT_EQ(Evaluate(x), "model.py:3: is zero");
}

TEST_F(IndexingTest, MeasuredSizesShapeOutputs) {
  const SymInt count = builder_.Measure(Ints({}, {3}), 0, 8).value();
  const SymInt clamped = builder_.Measure(Ints({}, {99}), 1, count).value();
  EXPECT_EQ(Evaluate(Iota(builder_, {count, clamped - 1}, 0)),
            "int64[3, 2] 0 0 1 1 2 2");
  const MeasuredSizes measured(sdfg_);
  EXPECT_EQ(measured.Most(count * clamped), 64);
  EXPECT_EQ(measured.Most(10 - clamped), 9);
  EXPECT_EQ(measured.Most(FloorDiv(count + 1, 2)), 4);
}

}  // namespace
}  // namespace polyloom
