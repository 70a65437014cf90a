#include "passes/graph/elide_copies.h"

#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "passes/testing.h"

namespace polyloom {
namespace {

using testing::HasSubstr;
using testing::Not;

// A graph whose `body` has the in-place input x, and temporaries s and t.
std::string Graph(const std::string& body) {
  return R"(
    inout x: float32[3, 8]
    temporary s: float32[8]
    temporary t: float32[8]
    output y: float32[8]
  )" + body;
}

TEST(ElideCopiesTest, ChangesARowInPlace) {
  const std::string after = After(ElideCopies, Graph(R"(
    map i in 0:8 { s[i] = x[1, i] }
    s[2] = 5.0
    map i in 0:8 { t[i] = s[i] }
    t[3] add= 7.0
    map i in 0:8 { x[1, i] = t[i] }
    map i in 0:8 { y[i] = t[i] }
  )"));
  EXPECT_THAT(after, HasSubstr("x[1, 2] = 5.0"));
  EXPECT_THAT(after, HasSubstr("x[1, 3] add= 7.0"));
  EXPECT_THAT(after, Not(HasSubstr("temporary")));
}

TEST(ElideCopiesTest, KeepsACopyWhoseSourceIsStillRead) {
  ExpectUnchanged(ElideCopies, Graph(R"(
    map i in 0:8 { s[i] = x[1, i] }
    map i in 0:8 { t[i] = s[i] }
    t[2] = 5.0
    map i in 0:8 { y[i] = s[i] }
    map i in 0:8 { x[1, i] = t[i] }
  )"));
  ExpectUnchanged(ElideCopies, Graph(R"(
    map i in 0:8 { s[i] = x[1, i] }
    s[2] = 5.0
    map i in 0:8 { y[i] = x[1, i] }
    map i in 0:8 { x[1, i] = s[i] }
    t[0] = 0.0
  )"));
}

TEST(ElideCopiesTest, KeepsACopyThatGoesElsewhereOrOutlivesItsPart) {
  for (const char* end : {"map i in 0:8 { x[2, i] = s[i] }",
                          "map i in 0:8 { x[1, 7 - i] = s[i] }",
                          "map i in 0:8 { x[1, i] = s[i] }\n x[1, 0] = 1.0",
                          "map i in 0:8 { x[1, i] = s[i] }\n s[0] = 1.0"}) {
    ExpectUnchanged(ElideCopies, Graph(R"(
      map i in 0:8 { s[i] = x[1, i] }
      t[0] = 5.0
      s[2] = t[0]
    )" + std::string(end) + "\n map i in 0:8 { y[i] = s[i] }"));
  }
}

TEST(WriteOutputsInPlaceTest, GivesOtherReadersTheOutput) {
  const std::string after = After(WriteOutputsInPlace, R"(
    input x: float32[3, 8]
    temporary t: float32[3, 8]
    temporary s: float32[3]
    output saved: float32[8, 3]
    output sums: float32[3]
    output y: float32[3]
    map i in 0:3, j in 0:8 { t[i, j] = x[i, j] * 2.0 }
    map i in 0:3 { s[i] = 0.0 }
    map i in 0:3, j in 0:8 { s[i] add= t[i, j] }
    map i in 0:3 { y[i] = s[i] + 1.0 }
    map i in 0:8, j in 0:3 { saved[i, j] = t[j, i] }
    map i in 0:3 { sums[i] = s[i] })");
  EXPECT_THAT(after, Not(HasSubstr("temporary t")));
  EXPECT_THAT(after, HasSubstr("s[i] add= saved[j, i]"));
  EXPECT_THAT(after, HasSubstr("y[i] = sums[i] + 1.0"));
}

TEST(WriteOutputsInPlaceTest, KeepsACopyOfWhichEitherSideChanges) {
  for (const char* end : {"s[0] = 1.0", "y[0] = 1.0"}) {
    ExpectUnchanged(WriteOutputsInPlace, Graph(R"(
      map i in 0:8 { s[i] = x[1, i] }
      map i in 0:8 { y[i] = s[i] }
    )" + std::string(end) + "\n map i in 0:8 { t[i] = s[i] }"));
  }
}

}  // namespace
}  // namespace polyloom
