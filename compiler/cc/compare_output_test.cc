#include "compiler/cc/compare_output.h"

#include <string>
#include <string_view>

#include "absl/strings/strip.h"
#include "gtest/gtest.h"

namespace polyloom {
namespace {

std::string Verdict(std::string_view optimized, std::string_view plain) {
  const auto summary = CompareOutput(optimized, plain, plain, 1e-6);
  return summary.value_or(std::string(absl::StripPrefix(
      summary.status().message(), "optimization changes the output: ")));
}

TEST(CompareOutputTest, AllowsRounding) {
  EXPECT_EQ(Verdict("x=0.13,", "x=0.12,"),
            "2 equal words, 1 rounded otherwise (error 0.077)");
  EXPECT_EQ(Verdict("1.00000001e+09", "1.00000052e+09"),
            "0 equal words, 1 rounded otherwise (error 5.1e-07)");
  EXPECT_EQ(Verdict("2 -0.0", "1.99999  0.0"),
            "0 equal words, 2 rounded otherwise (error 5e-06)");
}

TEST(CompareOutputTest, ReportsTheFirstDifference) {
  EXPECT_EQ(Verdict("a\n0.14 7", "a\n0.12 8"), "line 2 has 0.14 for 0.12");
  EXPECT_EQ(Verdict("1000000001", "1000000000"),
            "line 1 has 1000000001 for 1000000000");
  EXPECT_EQ(Verdict("nan", "0.5"), "line 1 has nan for 0.5");
  EXPECT_EQ(Verdict("1 2", "1 2 3"), "2 words for 3");
}

TEST(CompareOutputTest, SkipsWhatVariesBetweenPlainRuns) {
  EXPECT_EQ(CompareOutput("7 in 0.1s", "7 in 2.5s", "7 in 2.6s", 0).value(),
            "3 equal words, 1 that vary from run to run");
  EXPECT_FALSE(CompareOutput("0.1", "2.5", "2.6", 0).ok());
}

}  // namespace
}  // namespace polyloom
