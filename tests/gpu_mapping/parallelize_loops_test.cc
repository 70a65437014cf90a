#include "passes/gpu/parallelize_loops.h"

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/gpu_mapping/testing.h"

namespace polyloom::gpu {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

// Plans for an H100 and n = 1000, and runs what the interpreter can afford.
Mapping OnMatrices(std::string_view loops) {
  return Mapped(absl::StrCat(R"(
    symbol n in [0, 100000] typical 1000
    inout a: int64[n, n]
    inout b: int64[n, n]
    inout c: int64[n, n]
    temporary s: int64[]
    )",
                             loops),
                {.target = {},
                 .sizes = {{{"n", 0}}, {{"n", 1}}, {{"n", 11}}},
                 .runs_typical_sizes = false});
}

TEST(ParallelizeLoopsTest, KeepsTimeStepsOnTheHost) {
  const Mapping mapping = OnMatrices(R"(
    loop t in 0:3 step 1 {
      loop i in 1:n - 1 step 1 {
        loop j in 1:n - 1 step 1 {
          b[i, j] = a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1]
        }
      }
      loop i in 1:n - 1 step 1 {
        loop j in 1:n - 1 step 1 {
          a[i, j] = b[i, j]
        }
      }
    })");
  EXPECT_EQ(mapping.kernels, 2);
  EXPECT_THAT(mapping.text, HasSubstr("loop t"));
  EXPECT_TRUE(mapping.remarks.empty());
}

TEST(ParallelizeLoopsTest, MakesOneKernelOfAProductThroughAScalar) {
  const Mapping mapping = OnMatrices(R"(
    loop i in 0:n step 1 {
      loop j in 0:n step 1 {
        s[] = 0
        loop k in 0:n step 1 {
          s[] = s[] + a[i, k] * b[k, j]
        }
        c[i, j] = 3 * s[] + c[i, j]
      }
    })");
  EXPECT_EQ(mapping.kernels, 1);
  EXPECT_THAT(mapping.text,
              AllOf(HasSubstr("_stage"), Not(HasSubstr("temporary"))));
}

TEST(ParallelizeLoopsTest, RunsARecurrenceInEachThread) {
  const Mapping mapping = OnMatrices(R"(
    loop i in 1:n step 1 {
      loop j in 0:n step 1 {
        a[i, j] = a[i, j] - 3 * a[i - 1, j]
      }
    })");
  EXPECT_EQ(mapping.kernels, 1);
  EXPECT_THAT(mapping.text, Not(HasSubstr("\nloop")));
}

TEST(ParallelizeLoopsTest, LaunchesWavefronts) {
  const Mapping mapping = OnMatrices(R"(
    loop t in 0:n step 1 {
      loop i in 1:n - 1 step 1 {
        loop j in 1:n - 1 step 1 {
          a[i, j] = a[i - 1, j] + a[i + 1, j] + a[i, j - 1] + a[i, j + 1]
        }
      }
    })");
  EXPECT_THAT(mapping.text,
              AllOf(HasSubstr("loop front"), Not(HasSubstr("loop t"))));
  EXPECT_TRUE(mapping.remarks.empty());
}

TEST(ParallelizeLoopsTest, SplitsAtThePivot) {
  EXPECT_TRUE(OnMatrices(R"(
    loop k in 0:n step 1 {
      loop i in 0:n step 1 {
        loop j in 0:n step 1 {
          a[i, j] = min(a[i, j], a[i, k] + a[k, j])
        }
      }
    })")
                  .remarks.empty());
}

TEST(ParallelizeLoopsTest, SolvesATriangleWithASumForEachStep) {
  EXPECT_THAT(OnMatrices(R"(
    loop i in 0:n step 1 {
      s[] = b[0, i]
      loop j in 0:i step 1 {
        s[] = s[] - a[i, j] * c[0, j]
      }
      c[0, i] = s[] * a[i, i]
    })")
                  .text,
              HasSubstr(" warp"));
}

// With sizes around the ends of blocks, and the source's bits.
Mapping Factorization(std::string_view loops) {
  return Mapped(absl::StrCat(R"(
    symbol n in [0, 100000] typical 1000
    inout a: float64[n, n]
    temporary s: float64[]
    )",
                             loops),
                {.target = {},
                 .float_mode = FloatMode::kStrict,
                 .sizes = {{{"n", 0}}, {{"n", 1}}, {{"n", 32}}, {{"n", 41}}},
                 .runs_typical_sizes = false});
}

TEST(ParallelizeLoopsTest, UpdatesTheRestOfAnEliminationOnceForEachBlock) {
  const Mapping mapping = Factorization(R"(
    loop k in 0:n step 1 {
      loop i in k + 1:n step 1 {
        a[i, k] = a[i, k] / a[k, k]
        loop j in k + 1:n step 1 {
          a[i, j] = a[i, j] - a[i, k] * a[k, j]
        }
      }
    })");
  EXPECT_THAT(mapping.text, AllOf(HasSubstr("_block in"), HasSubstr(" shared"),
                                  Not(HasSubstr("\n  loop"))));
  EXPECT_TRUE(mapping.remarks.empty());
}

TEST(ParallelizeLoopsTest, UpdatesATriangleInPlaceAsAProduct) {
  const Mapping mapping = Factorization(R"(
    loop i in 0:n step 1 {
      loop j in 0:i + 1 step 1 {
        loop k in 0:j step 1 {
          a[i, j] = a[i, j] - a[i, k] * a[j, k]
        }
        a[i, j] = a[i, j] / (a[j, j] * a[j, j] + 1.0:float64)
      }
    })");
  EXPECT_THAT(mapping.text, AllOf(HasSubstr("_block in"), HasSubstr(" shared"),
                                  Not(HasSubstr("\n  loop"))));
}

TEST(ParallelizeLoopsTest, MultipliesByATriangleInPlaceInBlocksOfRows) {
  EXPECT_THAT(Factorization(R"(
    inout u: float64[n, n]
    loop i in 0:n step 1 {
      loop j in 0:n step 1 {
        loop k in i + 1:n step 1 {
          a[i, j] = a[i, j] + u[i, k] * a[k, j]
        }
      }
    })")
                  .text,
              AllOf(HasSubstr("_block in"), HasSubstr(" shared")));
}

// Outside its guard, a tile would read the triangle that other tiles write.
TEST(ParallelizeLoopsTest, StagesNoOperandWhoseBoxHoldsResults) {
  EXPECT_THAT(OnMatrices(R"(
    loop i in 0:n step 1 {
      loop j in i + 1:n step 1 {
        loop k in 0:i step 1 {
          a[i, j] = a[i, j] + a[i, k] * a[j, k]
        }
      }
    })")
                  .text,
              Not(HasSubstr("_stage")));
}

TEST(ParallelizeLoopsTest, SaysWhatStaysSerial) {
  const Mapping mapping = OnMatrices(R"(
    loop i in 1:n step 1 {
      a[0, i] = a[0, i - 1] * a[0, i] + 1
    })");
  EXPECT_EQ(mapping.kernels, 1);
  EXPECT_THAT(mapping.remarks, ::testing::ElementsAre(HasSubstr("one thread")));
}

}  // namespace
}  // namespace polyloom::gpu
