#include "codegen/openmp/units.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "codegen/library/kernel_text.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace polyloom::openmp {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string SourceOf(int kernels, int bytes) {
  std::string source = "typedef int first;\n";
  for (int i = 0; i < kernels; ++i) {
    absl::StrAppend(&source, library::kCpuKernelStart, "pl_kernel_", i,
                    "(void) {\n  {\n", std::string(bytes, ';'), "\n  }\n}\n\n");
  }
  return source + "int last;\n";
}

TEST(UnitsTest, AShortSourceOrOneKernelStaysWhole) {
  for (const std::string& source : {SourceOf(9, 10), SourceOf(1, 900'000)}) {
    EXPECT_THAT(SplitIntoUnits(source), ElementsAre(source));
  }
}

TEST(UnitsTest, EachKernelIsDeclaredForItsCallerAndDefinedOnce) {
  const std::vector<std::string> units = SplitIntoUnits(SourceOf(7, 50'000));
  ASSERT_EQ(units.size(), 4);
  EXPECT_THAT(units, Each(StartsWith("typedef int first;")));
  EXPECT_THAT(units.front(), EndsWith("int last;\n"));
  for (int i = 0; i < 7; ++i) {
    const std::string head = absl::StrCat("pl_kernel_", i, "(void) ");
    EXPECT_THAT(units.front(), HasSubstr(head + ";"));
    const auto defines = [&](const std::string& unit) {
      return absl::StrContains(unit, head + "{");
    };
    EXPECT_EQ(std::ranges::count_if(units, defines), 1);
  }
}

}  // namespace
}  // namespace polyloom::openmp
