#include "compiler/check.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "compiler/program.h"
#include "compiler/usable_inputs.h"
#include "gtest/gtest.h"
#include "sdfg/interpreter/interpreter.h"
#include "sdfg/interpreter/random_inputs.h"
#include "sdfg/io/text_parser.h"
#include "sdfg/support/testing.h"

namespace polyloom {
namespace {

Comparison CompareFloats(const std::vector<float>& optimized,
                         const std::vector<float>& unoptimized,
                         const std::vector<double>& exact) {
  return Compare(Array::Of<float>({2}, optimized),
                 Array::Of<float>({2}, unoptimized),
                 Array::Of<double>({2}, exact), /*slack=*/1e-6);
}

TEST(CompareTest, TheUnoptimizedErrorSetsTheScale) {
  EXPECT_FALSE(CompareFloats({3, 4.01F}, {3, 4}, {3, 4}).passed());
  EXPECT_TRUE(CompareFloats({3, 4.01F}, {3, 3.99F}, {3, 4}).passed());
  EXPECT_TRUE(CompareFloats({3, 4}, {3, 9}, {3, 4}).passed());
  EXPECT_DOUBLE_EQ(CompareFloats({3, 5}, {3, 4}, {3, 4}).error, 0.2);
  EXPECT_FALSE(CompareFloats({0, 1}, {0, 0}, {0, 0}).passed());
}

TEST(CompareTest, NanAndInfinityMustAgree) {
  EXPECT_TRUE(
      CompareFloats({NAN, INFINITY}, {-NAN, INFINITY}, {NAN, 1e99}).passed());
  EXPECT_EQ(CompareFloats({NAN, 1}, {1, NAN}, {1, 1}).mismatches, 2);
  EXPECT_FALSE(CompareFloats({1, INFINITY}, {1, -INFINITY}, {1, 1}).passed());
  EXPECT_FALSE(CompareFloats({NAN, 2}, {NAN, 1}, {NAN, 1}).passed());
  EXPECT_FALSE(CompareFloats({1, 2}, {1, 1}, {1, NAN}).passed());
}

TEST(CompareTest, IntegersMustBeEqual) {
  const Array a = Array::Of<int64_t>({1}, {int64_t{1} << 60});
  const Array b = Array::Of<int64_t>({1}, {(int64_t{1} << 60) + 1});
  EXPECT_TRUE(Compare(a, a, b, 1).passed());
  EXPECT_FALSE(Compare(a, b, b, 1).passed());
}

TEST(PromoteTest, KeepsWhatFloat32Loses) {
  ASSERT_OK_AND_ASSIGN(const Sdfg sdfg, ParseText(R"(
    constant big: float32[] = {1e10}
    output y: float32[]
    output bits: int32[]
    if big[] < big[] + 1.0 {
      y[] = big[] + float32(3) - big[]
    }
    bits[] = bitcast(y[], int32))"));
  ASSERT_OK_AND_ASSIGN(const Sdfg wide, PromoteToFloat64(sdfg));
  ASSERT_OK_AND_ASSIGN(const std::vector<Array> outputs, Interpret(wide, {}));
  EXPECT_EQ(outputs[0].elements<double>()[0], 3);
  EXPECT_EQ(outputs[1].elements<int32_t>()[0], 0x40400000);
}

TEST(CheckTest, ComparesOutputsAndChangedInputs) {
  ASSERT_OK_AND_ASSIGN(const Sdfg sdfg, ParseText(R"(
    inout x: float32[1000]
    output y: float32[]
    y[] = 0.0
    map i in 0:1000 {
      y[] add= x[i] * x[i]
    }
    x[0] = y[])"));
  ASSERT_OK_AND_ASSIGN(const Verdict verdict,
                       Check(sdfg, RandomInputs(sdfg, 1), {}));
  ASSERT_EQ(verdict.comparisons.size(), 2);
  EXPECT_EQ(verdict.cause, "");
  for (const Comparison& comparison : verdict.comparisons) {
    EXPECT_TRUE(comparison.passed());
    EXPECT_GT(comparison.unoptimized_error, 0);
  }
}

// The last bits of an exponential show whether it was approximated.
TEST(CheckTest, NamesTheStageThatChangesAResult) {
  ASSERT_OK_AND_ASSIGN(const Sdfg sdfg, ParseText(R"(
    input x: float32[1000]
    output y: int64[1000]
    map i in 0:1000 {
      y[i] = int64(exp(x[i]) * 1e9)
    })"));
  ASSERT_OK_AND_ASSIGN(const Verdict verdict,
                       Check(sdfg, RandomInputs(sdfg, 1), {}));
  EXPECT_FALSE(verdict.comparisons[0].passed());
  EXPECT_EQ(verdict.cause, "expanding math functions");
}

TEST(CheckTest, NarrowsRandomIndicesUntilTheModelTakesThem) {
  ASSERT_OK_AND_ASSIGN(const Sdfg sdfg, ParseText(R"(
    input words: int64[50]
    input kinds: int32[50]
    input given: int64[]
    fault range: bool[]
    map i in 0:50 {
      range[] max= or(words[i] < 0, 20 < words[i])
      range[] max= or(kinds[i] < 0:int32, 1:int32 < kinds[i])
      range[] max= given[] != -5
    })"));
  ASSERT_OK_AND_ASSIGN(const Program program, Program::Compile(sdfg));
  std::vector<Array> inputs = program.RandomInputs(/*seed=*/1);
  inputs[2] = Array::Of<int64_t>({}, {-5});
  EXPECT_THAT(program.Run(absl::MakeSpan(inputs)), FailsWith("range"));
  MakeUsable(program, absl::MakeSpan(inputs), {0, 1});
  EXPECT_OK(program.Run(absl::MakeSpan(inputs)));
  EXPECT_EQ(std::ranges::max(inputs[0].elements<int64_t>()), 9);
  EXPECT_EQ(std::ranges::max(inputs[1].elements<int32_t>()), 1);
}

TEST(CheckTest, DoesNotPassOnNothingButNan) {
  ASSERT_OK_AND_ASSIGN(const Sdfg sdfg, ParseText(R"(
    input mask: int64[50]
    output y: float32[]
    y[] = 0.0
    map i in 0:50 {
      y[] add= sqrt(float32(mask[i]))
    })"));
  const std::vector<Array> inputs = RandomInputs(sdfg, /*seed=*/1);
  EXPECT_THAT(Check(sdfg, inputs, {}), FailsWith("all results are NaN"));
  ASSERT_OK_AND_ASSIGN(const Verdict narrowed, Check(sdfg, inputs, {}, {0}));
  EXPECT_GT(narrowed.comparisons[0].unoptimized_error, 0);
}

TEST(CheckTest, NeedsOneFiniteResult) {
  ASSERT_OK_AND_ASSIGN(const Sdfg sdfg, ParseText(R"(
    input x: float32[2]
    output y: float32[2]
    map i in 0:2 {
      y[i] = 1.0 / x[i]
    })"));
  EXPECT_THAT(Check(sdfg, {Array::Of<float>({2}, {0, NAN})}, {}),
              FailsWith("NaN or infinite"));
  EXPECT_OK(Check(sdfg, {Array::Of<float>({2}, {0, 1})}, {}));
  EXPECT_EQ(FiniteShare({Array::Of<float>({3}, {NAN, -INFINITY, 0}),
                         Array(DType::kBool, {5})}),
            0.75);
  EXPECT_EQ(FiniteShare({}), 1);
}

TEST(CheckTest, TakesHalvesAndSizesThatDependOnValues) {
  ASSERT_OK_AND_ASSIGN(const Sdfg sdfg, ParseText(R"(
    measured k in 0:9
    input x: bfloat16[8]
    output y: float16[k]
    let k in 0:9 = int64(float32(x[0]) * 0.0 + 3.0)
    map i in 0:k {
      y[i] = float16(float32(x[i]) / 3.0)
    })"));
  std::vector<Array> inputs = RandomInputs(sdfg, /*seed=*/1);
  ASSERT_OK_AND_ASSIGN(const Verdict verdict, Check(sdfg, inputs, {}));
  EXPECT_TRUE(verdict.comparisons[0].passed());
  EXPECT_GT(verdict.comparisons[0].unoptimized_error, 1e-5);
  ASSERT_OK_AND_ASSIGN(const Program program, Program::Compile(sdfg));
  EXPECT_TRUE(program.Run(absl::MakeSpan(inputs)).value() ==
              Interpret(sdfg, absl::MakeSpan(inputs)).value());
  EXPECT_FALSE(Compare(Array(DType::kInt8, {0}), Array(DType::kInt8, {1}),
                       Array(DType::kInt8, {1}), 0)
                   .passed());
}

}  // namespace
}  // namespace polyloom
