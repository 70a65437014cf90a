#include "passes/gpu/join_small_kernels.h"

#include <string_view>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/gpu_mapping/testing.h"

namespace polyloom::gpu {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

Mapping TimeSteps(std::string_view most) {
  return Mapped(absl::StrCat("symbol n in [0, ", most, R"(] typical 100
    inout u: int32[n]
    inout v: int32[n]
    loop t in 0:5 step 1 {
      loop i in 1:n - 1 step 1 { v[i] = u[i - 1] + u[i + 1] }
      loop i in 1:n - 1 step 1 { u[i] = v[i - 1] - v[i + 1] }
    })"),
                {.target = {}, .sizes = {{{"n", 0}}, {{"n", 700}}}});
}

TEST(JoinSmallKernelsTest, RunsALoopOfSmallKernelsInOneBlock) {
  const Mapping mapping = TimeSteps("700");
  EXPECT_EQ(mapping.kernels, 1);
  EXPECT_EQ(mapping.barriers, 2);
  EXPECT_THAT(mapping.text, Not(HasSubstr("\nloop")));
}

TEST(JoinSmallKernelsTest, GoesByTheLargestSizeAndNotTheTypicalOne) {
  EXPECT_THAT(TimeSteps("100000").text, HasSubstr("\nloop"));
}

TEST(JoinSmallKernelsTest, JoinsAGatherToTheNormThatReadsIt) {
  const Mapping mapping = Mapped(R"(
    input at: int64[]
    input table: float32[6, 500]
    temporary row: float32[500]
    output y: float32[500]
    map j in 0:500 {
      let r in 0:6 = at[]
      row[j] = table[r, j]
    }
    call softmax(row) -> (y) {axis = 0})",
                                 {.target = {}, .tolerance = 1e-5});
  EXPECT_EQ(mapping.kernels, 1);
}

}  // namespace
}  // namespace polyloom::gpu
