#include "compiler/native_evaluator.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "passes/graph/fold_constants.h"
#include "sdfg/io/text_parser.h"
#include "sdfg/support/testing.h"

namespace polyloom {
namespace {

// Folds `t`, and expects the bits that the interpreter gives.
void ExpectAsInterpreted(std::string_view text, int64_t compiled_nests) {
  Sdfg interpreted =
      ParseText(absl::StrCat(R"(
    constant w: float32[600, 500] = random(1)
    constant odd: float32[6] = {nan, inf, -inf, -0.0, 1e-40, 3e38}
    input x: float32[1]
    output y: float32[1]
  )",
                             text, "y[0] = x[0] + float32(t[0, 0, 0])"))
          .value();
  Sdfg compiled = interpreted;
  ASSERT_OK(FoldConstants(interpreted));
  ASSERT_OK(FoldConstantsWith(compiled, [&](absl::Span<const Sdfg> graphs) {
    std::vector<Evaluation> evaluations = EvaluateNatively(graphs).value();
    EXPECT_EQ(std::ranges::count_if(evaluations, &Evaluation::operator bool),
              compiled_nests);
    return evaluations;
  }));
  EXPECT_EQ(compiled.body.size(), 1);
  EXPECT_TRUE(compiled == interpreted);
}

TEST(EvaluateNatively, PacksPanelsWithGuardsClampsAndGaps) {
  ExpectAsInterpreted(R"(
    temporary a: float32[304000]
    temporary t: float32[19, 501, 32]
    map i in 0:304000 { a[i] = w[i // 500, i % 500 | i < 300000] }
    map p in 0:19, k in 0:500, j in 0:32 {
      t[p, k, j] = a[500*min(32*p + j, 599) + k]
    })",
                      2);
}

TEST(EvaluateNatively, RoundsEachOperationAndKeepsTheOrderOfSums) {
  ExpectAsInterpreted(R"(
    temporary s: float32[600]
    temporary t: bfloat16[1, 600, 500]
    map i in 0:600 { s[i] = 0.0 }
    map i in 0:600, j in 0:500 { s[i] add= w[i, j] * w[i, 499 - j] }
    map i in 0:600, j in 0:500 {
      t[0, i, j] = bfloat16(w[i, j] * odd[j % 6] + exp(w[i, j]) / s[i])
    })",
                      2);
  ExpectAsInterpreted(R"(
    temporary t: float32[1, 600, 500]
    map i in 0:600, j in 0:500 { t[0, i, j] = w[i, j] * w[i, 0] + w[0, j] })",
                      1);
}

TEST(EvaluateNatively, LeavesSmallNestsAndPowersToTheInterpreter) {
  ExpectAsInterpreted(R"(
    temporary a: float32[6]
    temporary t: float32[1, 600, 500]
    map i in 0:6 { a[i] = odd[i] * 2.0 }
    map i in 0:600, j in 0:500 { t[0, i, j] = pow(w[i, j], -1.0) + a[4] })",
                      0);
}

TEST(EvaluateNatively, NeverLeavesItsArrays) {
  const Sdfg graph = ParseText(R"(
    inout t: float32[300000]
    input w: float32[2]
    map i in 0:300000 { t[i] = w[1000000*i + 1] })")
                         .value();
  std::vector<Array> inputs = {Array(DType::kFloat32, {300000}),
                               Array::Of<float>({2}, {1, 2})};
  ASSERT_OK(EvaluateNatively({graph}).value()[0](absl::MakeSpan(inputs)));
  EXPECT_THAT(inputs[0].elements<float>().first(2), testing::ElementsAre(2, 0));
}

}  // namespace
}  // namespace polyloom
