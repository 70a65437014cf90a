#include "passes/gpu/map_to_threads.h"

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

// The plain mapping, after a check that the optimized one is right too.
Mapping Plain(std::string_view text, Trial trial = {}) {
  Mapped(text, trial);
  trial.optimize = false;
  return Mapped(text, trial);
}

TEST(MapToThreadsTest, GivesEachResultAThreadThatKeepsItsOrder) {
  const Mapping mapping = Plain(R"(
    input a: float32[40, 9]
    inout y: float32[40]
    map k in 0:9, i in 0:40 { 
      y[i] add= a[i, k]
    })",
                                {.float_mode = FloatMode::kStrict});
  EXPECT_THAT(mapping.text,
              AllOf(HasSubstr("0:40 thread"), HasSubstr("map k in 0:9")));
}

TEST(MapToThreadsTest, TakesSymbolicAndEmptySizes) {
  Plain(R"(
    symbol m in [0, inf] typical 5
    symbol n in [0, inf] typical 7
    inout y: float16[m, n, 3]
    map i in 1:m - 1, j in 1:n - 1, k in 0:3 {
      y[i, j, k] = y[i, j, k] + float16(float32(index(i - j)))
    })",
        {.sizes = {{{"m", 0}, {"n", 0}}, {{"m", 9}, {"n", 1}}, {{"n", 300}}}});
}

TEST(MapToThreadsTest, GathersAndScatters) {
  const Mapping mapping = Plain(R"(
    input at: int64[20]
    input table: int32[6, 70]
    output rows: int32[20, 70]
    inout sums: int32[6, 70]
    map i in 0:20, j in 0:70 {
      let r in 0:6 = at[i]
      rows[i, j] = table[r, j]
    }
    map i in 0:20, j in 0:70 {
      let r in 0:6 = at[i]
      sums[r, j] add= rows[i, j]
    })");
  EXPECT_EQ(mapping.kernels, 2);
  EXPECT_THAT(mapping.text, HasSubstr("map i in 0:20 {"));
  EXPECT_TRUE(mapping.remarks.empty());
}

TEST(MapToThreadsTest, KeepsTheRangeOfALetThatAnIteratorBounds) {
  Plain(R"(
    input at: int64[100]
    output y: int64[100]
    map i in 0:100 {
      let r in 0:i + 1 = at[i]
      y[i] = at[r]
    })");
}

TEST(MapToThreadsTest, RunsScansInTheThreadAndHidesNoName) {
  Plain(R"(
    symbol block in [1, 500] typical 70
    inout y: float32[block, 9]
    map i in 0:block {
      loop t in 1:9 step 1 {
        y[i, t] = y[i, t] + y[i, t - 1]
      }
    })");
}

TEST(MapToThreadsTest, SharesNoResultAmongThreads) {
  const Mapping mapping = Plain(R"(
    input a: int32[40]
    inout y: int32[80]
    inout z: int32[160]
    map i in 0:40, j in 0:40 {
      y[i + j] add= a[i] * a[j]
    }
    map i in 0:40, j in 0:4, k in 0:40 {
      z[4*i + j] add= a[k]
    })");
  EXPECT_THAT(mapping.text,
              AllOf(HasSubstr("0:1 thread"), HasSubstr("0:128 thread")));
  EXPECT_THAT(mapping.remarks, ::testing::ElementsAre(HasSubstr("one thread")));
}

TEST(MapToThreadsTest, AsksIslWhichResultsAreApart) {
  const Mapping mapping = Plain(R"(
    input a: int32[40]
    inout y: int32[200]
    map i in 0:40, j in 0:3, k in 0:40 {
      y[3*i + 2*j] add= a[k]
    })");
  EXPECT_THAT(mapping.text,
              AllOf(HasSubstr("0:64 thread"), HasSubstr("map k in 0:40 {")));
}

TEST(MapToThreadsTest, BoxesTriangles) {
  Plain(R"(
    symbol n in [0, 99] typical 20
    input a: int32[n, n]
    inout y: int32[n, n]
    inout z: int32[n]
    map i in 0:n, j in i:n {
      y[i, j] = a[j, i]
    }
    map i in 0:n, j in 1:i + 1 {
      z[j - 1] add= a[i, j]
    })",
        {.sizes = {{{"n", 0}}, {{"n", 1}}}});
}

TEST(MapToThreadsTest, RaisesFaults) {
  const auto check = [](std::string_view least) {
    return absl::StrCat(R"(
      inout x: float32[30000]
      fault "too small": bool[]
      map i in 0:30000 {
        "too small"[] max= x[i] < )",
                        least, "\n}");
  };
  Plain(check("-2.0"));
  Plain(check("-0.999"), {.raises_fault = true});
}

TEST(MapToThreadsTest, LeavesLetsAndLoopsAroundKernelsToTheHost) {
  const Mapping mapping = Plain(R"(
    measured m in 0:10
    input count: int64[]
    inout x: int32[100]
    temporary turns: int32[]
    output y: int32[m]
    let m in 0:10 = count[] * count[]
    turns[] = 0:int32
    while turns[] < 3:int32 {
      map i in 0:100 {
        x[i] = x[i] + turns[]
      }
      turns[] = turns[] + 1:int32
    }
    map i in 0:m {
      y[i] = x[i]
    })");
  EXPECT_THAT(mapping.text, AllOf(HasSubstr("\nlet m"), HasSubstr("\nwhile")));
  EXPECT_EQ(mapping.kernels, 4);
}

TEST(MapToThreadsTest, LaunchesNothingForEachStepOfATinyLoop) {
  const Mapping mapping = Plain(R"(
    inout x: int32[4]
    loop t in 0:50 step 1 {
      map i in 0:4 {
        x[i] = x[i] * 3:int32
      }
    })");
  EXPECT_THAT(mapping.text, Not(HasSubstr("\nloop")));
}

TEST(MapToThreadsTest, KeepsLargeLocalsOffTheStack) {
  const Mapping mapping = Plain(R"(
    inout x: int32[5, 300]
    local copy: int32[300]
    map i in 0:5 local(copy) {
      map j in 0:300 {
        copy[j] = x[i, j]
      }
      map j in 0:300 {
        x[i, j] = copy[299 - j]
      }
    })");
  EXPECT_THAT(mapping.text, HasSubstr("temporary copy: int32[300, 5]"));
}

TEST(MapToThreadsTest, MapsItsOwnResultAgain) {
  Plain(Mapped(R"(
    input x: float32[6, 200]
    output y: float32[6, 200]
    call softmax(x) -> (y) {axis = 1})",
               {.tolerance = 1e-6})
            .text,
        {.tolerance = 1e-6});
}

}  // namespace
}  // namespace polyloom::gpu
