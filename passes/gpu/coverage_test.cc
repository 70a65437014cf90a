#include "passes/gpu/coverage.h"

#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "passes/testing.h"

namespace polyloom::gpu {
namespace {

using ::testing::IsEmpty;

TEST(CoverageTest, SeesWhatIsSureToBeReached) {
  const std::vector<Coverage> coverages = FindCoverage(Parse(R"(
    symbol n in [1, 99]
    symbol m in [1, 99] typical 9
    symbol ld in [1, 99] typical 9
    input read: float32[n]
    inout fresh: float32[n, ld]
    inout updated: float32[n]
    inout late: float32[n]
    inout diagonal: float32[n, n]
    inout maybe: float32[n]
    loop i in 0:n {
      loop j in 0:m {
        fresh[i, j] = read[i]
        fresh[i, j] = fresh[i, j] * 2.0
      }
      updated[i] = updated[i] + 1.0
      late[i] = 0.0
      diagonal[i, i] = late[n - 1 - i]
      if read[i] < 0.0 {
        maybe[i] = 0.0
      }
    })"));
  EXPECT_TRUE(coverages[0].is_accessed.at(0).always());
  EXPECT_THAT(coverages[0].is_written, IsEmpty());
  EXPECT_EQ(coverages[1].is_written_first.at(0).ToString(), "-ld + m >= 0");
  for (const int written_after_read : {2, 3}) {
    EXPECT_TRUE(coverages[written_after_read].is_written.at(0).always());
    EXPECT_THAT(coverages[written_after_read].is_written_first, IsEmpty());
  }
  EXPECT_THAT(coverages[4].is_accessed, IsEmpty());
  EXPECT_THAT(coverages[5].is_accessed, IsEmpty());
}

}  // namespace
}  // namespace polyloom::gpu
