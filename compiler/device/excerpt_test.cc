#include "compiler/device/excerpt.h"

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sdfg/interpreter/interpreter.h"
#include "sdfg/io/text_parser.h"

namespace polyloom {
namespace {

using ::testing::ElementsAre;
using ::testing::Key;

// The decision is about line 2.
constexpr std::string_view kApart = R"(
  input x: float32[3, 5]
  temporary a: float32[3, 5]
  temporary b: float32[3, 5]
  temporary c: float32[3, 5]
  output y: float32[3, 5]
  map i in 0:3, j in 0:5 @("f", 1, "") { a[i, j] = x[i, j] + 1.0 }
  map i in 0:3, j in 0:5 @("f", 2, "") { b[i, j] = a[i, j] * a[0, j] }
  map i in 0:3, j in 0:5 @("f", 3, "") { c[i, j] = b[i, j] - 3.0 }
  map i in 0:3, j in 0:5 @("f", 4, "") { y[i, j] = c[i, j] * 4.0 }
)";

std::map<std::string, Array> ResultsOf(const Excerpt& excerpt) {
  std::vector<Array> inputs = excerpt.Inputs(/*are_tame=*/false);
  EXPECT_TRUE(Interpret(excerpt.sdfg(), absl::MakeSpan(inputs)).ok());
  std::map<std::string, Array> results;
  for (const auto& [name, input] : excerpt.results()) {
    results[name] = excerpt.AsDeclared(input, inputs[input]);
    EXPECT_NE(results[name], Array(DType::kFloat32, {3, 5}));
  }
  return results;
}

// Returns the one from kApart.
Excerpt ExpectMatch(std::string_view other) {
  const auto [first, second] =
      MatchingExcerpts(ParseText(kApart).value(), ParseText(other).value(),
                       {{"f", 2}})
          .value();
  EXPECT_EQ(ResultsOf(first), ResultsOf(second));
  return first;
}

TEST(ExcerptTest, LayoutsMayDiffer) {
  const Excerpt excerpt = ExpectMatch(absl::StrReplaceAll(
      kApart, {{"a: float32[3, 5]", "a: float32[3, 5] order(1, 0)"},
               {"b: float32[3, 5]", "b: float32[3, 5] order(1, 0)"}}));
  EXPECT_EQ(excerpt.sdfg().body.size(), 1);
  EXPECT_THAT(excerpt.results(), ElementsAre(Key("b")));
}

TEST(ExcerptTest, TakesWhatTheOtherHasFusedBehind) {
  const Excerpt excerpt = ExpectMatch(R"(
    input x: float32[3, 5]
    temporary a: float32[3, 5]
    temporary c: float32[3, 5]
    output y: float32[3, 5]
    map i in 0:3, j in 0:5 @("f", 1, "") { a[i, j] = x[i, j] + 1.0 }
    map i in 0:3, j in 0:5 @("f", 2, "") { c[i, j] = a[i, j] * a[0, j] - 3.0 }
    map i in 0:3, j in 0:5 @("f", 4, "") { y[i, j] = c[i, j] * 4.0 }
  )");
  EXPECT_EQ(excerpt.sdfg().body.size(), 2);
  EXPECT_THAT(excerpt.results(), ElementsAre(Key("c")));
}

TEST(ExcerptTest, TakesWhatTheOtherHasInlined) {
  const Excerpt excerpt = ExpectMatch(R"(
    input x: float32[3, 5]
    temporary b: float32[3, 5]
    output y: float32[3, 5]
    map i in 0:3, j in 0:5 @("f", 2, "") {
      b[i, j] = (x[i, j] + 1.0) * (x[0, j] + 1.0)
    }
    map i in 0:3, j in 0:5 @("f", 4, "") { y[i, j] = (b[i, j] - 3.0) * 4.0 }
  )");
  EXPECT_EQ(excerpt.sdfg().body.size(), 2);
  EXPECT_THAT(excerpt.results(), ElementsAre(Key("b")));
}

}  // namespace
}  // namespace polyloom
