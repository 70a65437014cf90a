#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "passes/graph/fold_batch_norm.h"
#include "passes/graph/fold_constants.h"
#include "passes/graph/inline_producers.h"
#include "passes/graph/pad_containers.h"
#include "passes/graph/remove_dead_nodes.h"
#include "passes/testing.h"

namespace polyloom {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(RemoveDeadNodes, KeepsOnlyWhatAnArgumentNeeds) {
  EXPECT_THAT(After(RemoveDeadNodes, R"(
    inout x: float32[4]
    temporary dead: float32[4]
    temporary live: float32[4]
    map i in 0:4 { live[i] = x[i] + 1.0 }
    map i in 0:4 { dead[i] = live[i] }
    map i in 0:4 { x[i] = live[i] })"),
              AllOf(HasSubstr("live"), Not(HasSubstr("dead"))));
}

TEST(FoldConstants, FoldsChainsAndReductionsWhateverTheLayout) {
  EXPECT_THAT(After(FoldConstants, R"(
    constant w: float32[2, 2] = {1.0, 2.0, 3.0, 4.0}
    temporary t: float32[2, 2] order(1, 0)
    temporary s: float32[2]
    output y: float32[2]
    map i in 0:2, j in 0:2 { t[i, j] = w[i, j] * 2.0 }
    map i in 0:2 { s[i] = 0.0 }
    map i in 0:2, j in 0:2 { s[i] add= t[i, j] }
    map i in 0:2 { y[i] = s[i] })"),
              AllOf(HasSubstr("constant s: float32[2] = {6.0, 14.0}"),
                    Not(HasSubstr("constant w"))));
}

TEST(FoldConstants, LeavesWhatIsReadBetweenWritesOrWouldBeHuge) {
  ExpectUnchanged(FoldConstants, R"(
    temporary t: float32[2]
    temporary huge: float32[100000]
    output y: float32[2]
    map i in 0:2 { t[i] = 1.0 }
    map i in 0:100000 { huge[i] = 1.0 }
    map i in 0:2 { y[i] = t[i] + huge[i] }
    map i in 0:2 { t[i] = 2.0 })");
}

constexpr char kConvolutionAndNorm[] = R"(
    input x: float32[1, 2, 5]
    constant w: float32[3, 2, 3] = random(1)
    constant mean: float32[3] = random(2)
    constant variance: float32[3] = {0.5, 1.0, 2.0}
    constant gain: float32[3] = {0.0, -1.5, 2.0}
    temporary t: float32[1, 3, 3]
    output y: float32[1, 3, 3]
    call convolution(x, w, mean) -> (t)
    call batch_norm(t, mean, variance, gain, _) -> (y) {axis = 1, epsilon = 0.0}
)";

TEST(FoldBatchNorm, MovesTheNormIntoTheWeights) {
  EXPECT_THAT(After(FoldBatchNorm, kConvolutionAndNorm, 1e-6),
              Not(HasSubstr("batch_norm")));
}

TEST(FoldBatchNorm, LeavesNearMisses) {
  const auto with = [](const char* from, const char* to) {
    return absl::StrReplaceAll(kConvolutionAndNorm, {{from, to}});
  };
  ExpectUnchanged(FoldBatchNorm, with("axis = 1", "axis = 2"));
  ExpectUnchanged(FoldBatchNorm, with("float32", "float16"));
  ExpectUnchanged(FoldBatchNorm, with("{0.5, 1.0", "{0.0, 1.0"));
  ExpectUnchanged(FoldBatchNorm,
                  with("(t, mean", "(t[0, _2, _1] as [1, 3, 3], mean"));
  ExpectUnchanged(FoldBatchNorm, with("constant mean: float32[3] = random(2)",
                                      "input mean: float32[3]"));
  ExpectUnchanged(FoldBatchNorm,
                  std::string(kConvolutionAndNorm) + "y[0, 0, 0] = t[0, 0, 0]");
}

TEST(InlineProducers, JoinsAChainThroughAPaddedRead) {
  EXPECT_THAT(After(InlineProducers, R"(
    input x: float32[4]
    temporary a: float32[4]
    temporary b: float32[4]
    output y: float32[4]
    map i in 0:4 { a[i] = x[i] + 1.0 }
    map i in 0:4 { b[i] = a[i] * 2.0 }
    map i in 0:4 { y[i] = b[i - 1 | i >= 1] })"),
              Not(HasSubstr("temporary")));
}

TEST(InlineProducers, NeverMovesAReadPastAWrite) {
  ExpectUnchanged(InlineProducers, R"(
    inout x: float32[4]
    temporary t: float32[4]
    map i in 0:4 { t[i] = x[i] }
    map i in 0:4 { x[i] = t[3 - i] })");
}

TEST(InlineProducers, NeverComputesAnElementTwice) {
  ExpectUnchanged(InlineProducers, R"(
    input x: float32[4]
    temporary t: float32[4]
    output y: float32[4, 4]
    map i in 0:4 { t[i] = exp(x[i]) }
    map i in 0:4, j in 0:4 { y[i, j] = t[j] })");
}

TEST(InlineProducers, StopsBeforeShufflesMakeAFormulaHuge) {
  for (const char* start :
       {"index(i)", "select(holds(i >= 7), 1, 2)", "x[0 | i >= 7]"}) {
    constexpr int kSteps = 12;
    std::string containers = "input x: int64[2]\noutput y: int64[420]\n";
    std::string maps = absl::StrCat("map i in 0:420 { t0[i] = ", start, " }\n");
    for (int step = 0; step < kSteps; ++step) {
      const int rows = step % 2 == 0 ? 6 : 15;
      absl::StrAppend(&containers, "temporary t", step, ": int64[420]\n");
      absl::StrAppend(&maps, "map i in 0:420 { ",
                      step + 1 < kSteps ? absl::StrCat("t", step + 1) : "y",
                      "[i] = t", step, "[", 420 / rows, "*(i % ", rows,
                      ") + i // ", rows, "] }\n");
    }
    EXPECT_LT(After(InlineProducers, containers + maps).size(), 4000) << start;
  }
}

TEST(InlineProducers, StopsBeforeShiftsPileUpTheirTests) {
  constexpr int kSteps = 50;
  std::string containers = "input t0: float32[99]\n";
  std::string maps;
  for (int step = 1; step <= kSteps; ++step) {
    absl::StrAppend(&containers, step < kSteps ? "temporary" : "output", " t",
                    step, ": float32[99]\n");
    absl::StrAppend(&maps, "map i in 0:99 { t", step, "[i] = t", step - 1,
                    "[i - 1 | i >= 1] }\n");
  }
  EXPECT_THAT(After(InlineProducers, containers + maps),
              HasSubstr("temporary"));
}

TEST(PadContainers, GrowsATemporaryAndCopiesAnInput) {
  EXPECT_THAT(After(PadContainers, R"(
    input x: float32[6]
    input w: float32[3]
    temporary t: float32[6]
    output y: float32[6]
    map i in 0:6 { t[i] = x[i] * 2.0 }
    map i in 0:6 { y[i] = t[i] }
    map i in 0:6, k in 0:3 {
      y[i] add= t[i + k - 1 | i + k >= 1 && i + k <= 6] * w[k]
    }
    map i in 0:6, k in 0:3 { y[i] add= x[i + k - 2 | i + k >= 2] * w[k] })"),
              AllOf(HasSubstr("t: float32[8]"),
                    HasSubstr("x_padded: float32[8]"), Not(HasSubstr("|"))));
}

TEST(PadContainers, CopiesBeforeTheSumStarts) {
  const std::string after = After(PadContainers, R"(
    input x: float32[6]
    input w: float32[3]
    output y: float32[6]
    map i in 0:6 { y[i] = 0.0 }
    map i in 0:6, k in 0:3 { y[i] add= x[i + k - 2 | i + k >= 2] * w[k] })");
  EXPECT_LT(after.find("= x["), after.find("y[i] = 0.0"));
}

TEST(PadContainers, PadsAStridedWindowForAllRemaindersOfItsSize) {
  EXPECT_THAT(
      After(PadContainers, R"(
    symbol n in [2, inf] typical 6
    input x: float32[n]
    input w: float32[3]
    inout y: float32[(n + 1) // 2]
    map i in 0:(n + 1) // 2, k in 0:3 {
      y[i] add= x[2*i + k - 1 | 2*i + k >= 1 && 2*i + k <= n] * w[k]
    })"),
      AllOf(HasSubstr("x_padded: float32[n + 2]"), Not(HasSubstr("|"))));
}

TEST(PadContainers, LeavesAPredicateThatHidesRealElements) {
  ExpectUnchanged(PadContainers, R"(
    input x: float32[8]
    input w: float32[3]
    inout y: float32[6]
    map i in 0:6, k in 0:3 { y[i] add= x[i + k | i + k >= 1] * w[k] })");
}

TEST(PadContainers, LeavesADiagonal) {
  ExpectUnchanged(PadContainers, R"(
    input x: float32[6, 6]
    input w: float32[3]
    inout y: float32[6]
    map i in 0:6, k in 0:3 {
      y[i] add= x[i + k - 2, i + k - 2 | i + k >= 2] * w[k]
    })");
}

}  // namespace
}  // namespace polyloom
