#include "frontends/c/find_regions.h"

#include <cstdint>
#include <fstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "frontends/c/syntax/parse.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sdfg/interpreter/interpreter.h"
#include "sdfg/io/text.h"
#include "sdfg/support/testing.h"
#include "sdfg/traverse.h"

namespace polyloom::c_frontend {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;

auto ParseText(std::string_view source) {
  const std::string path = testing::TempDir() + "/x.c";
  std::ofstream(path) << "#line 1 \"x.c\"\n" << source;
  return Parse(path, {});
}

Findings Find(std::string_view source) {
  const auto file = ParseText(source);
  CHECK_OK(file);
  return FindRegions(**file, /*least_work=*/64);
}

Region OnlyRegion(std::string_view source) {
  Findings found = Find(source);
  CHECK_EQ(found.regions.size(), 1) << absl::StrJoin(found.remarks, "\n");
  return found.regions[0];
}

// The graph of the only region, without locations.
std::string GraphOf(std::string_view source) {
  Sdfg sdfg = OnlyRegion(source).sdfg;
  sdfg.name.clear();
  for (Node& node : sdfg.body) {
    EditEachNode(node, [](Node& inner) { inner.location = {}; });
  }
  return "\n" + ToText(sdfg);
}

TEST(GraphTest, SubstitutesConstantsAndFindsTemporaries) {
  EXPECT_EQ(GraphOf(R"(
      static void f(int n, float alpha, double a[90][90], double* y) {
        int i, j;
        double sum;
        for (i = n - 1; i >= 0; i--) {
          sum = 0;
          for (j = 0; j <= i; j += 2) sum += a[i][j];
          y[i] = alpha * sum;
        }
      }
      void g(double (*a)[90], double* y) { int n = 80; f(n, 2, a, y); })"),
            R"(
temporary sum: float64[]
input a: float64[80, 90]
input alpha: float32[]
inout y: float64[80]
loop i in 79:-1 step -1 {
  sum[] = 0.0:float64
  loop j in 0:i + 1 step 2 {
    sum[] = sum[] + a[i, j]
  }
  y[i] = float64(alpha[]) * sum[]
}
)");
}

TEST(GraphTest, RecoversTheRowsOfFlatArrays) {
  constexpr std::string_view kSource = R"(
      void f(int n, int m, int ld, float* a, const float* b) {
        for (int i = 1; i < n; i++)
          for (int j = 0; j < m; j++) a[i * ld + j] = b[j * n + i - 1];
      })";
  EXPECT_EQ(GraphOf(kSource), R"(
symbol n in [0, 2147483647] typical 1000
symbol m in [0, 2147483647] typical 1000
symbol ld in [0, 2147483647] typical 1000
input b: float32[m, n]
inout a: float32[n, ld]
loop i in 1:n {
  loop j in 0:m {
    a[i, j] = b[j, i - 1]
  }
}
)");
  EXPECT_EQ(absl::StrJoin(OnlyRegion(kSource).contract.requirements, "; "),
            "ld - m");
}

TEST(GraphTest, RecoversRowsWhoseSizeIsASum) {
  const std::string graph = GraphOf(R"(
      void f(int n, int h, int w, int k, float* out) {
        for (int c = 0; c < n; c++)
          for (int y = 0; y < h - k; y++)
            for (int x = 0; x < w - k; x++)
              for (int p = 0; p < k; p++)
                out[(c * (h - k) + y) * (w - k) + x] += p;
      })");
  EXPECT_THAT(graph, HasSubstr("out[c, y, x] = out[c, y, x] + "));
  EXPECT_THAT(graph, HasSubstr("symbol k in [0, 2147483647] typical 5\n"));
}

TEST(GraphTest, TakesRangesFromRowsAndTypicalValuesFromDeclarations) {
  EXPECT_THAT(GraphOf(R"(
      void f(int n, int m, float a[300][200]) {
        for (int i = 0; i < n; i++)
          for (int j = 0; j < m; j++) a[i][j + 1] = 0;
      })"),
              HasSubstr("symbol n in [0, 2147483647] typical 300\n"
                        "symbol m in [0, 199] typical 199\n"));
}

TEST(GraphTest, SelectsOnlyBetweenReadsThatAreSureToHappen) {
  EXPECT_THAT(GraphOf(R"(
      void f(float* a, float* b) {
        for (int i = 0; i < 99; i++) {
          a[i] = a[i] < b[i] ? a[i] : b[i];
          a[i] = i > 0 ? b[i - 1] : 0;
        }
      })"),
              HasSubstr(R"(
  a[i] = select(a[i] < b[i], a[i], b[i])
  choice[] = 0.0
  if holds(i - 1 >= 0) {
    choice[] = b[i - 1]
  } else {
    choice[] = 0.0
  }
  a[i] = choice[]
)"));
}

TEST(GraphTest, StoresLiveCountersAfterTheNest) {
  EXPECT_THAT(GraphOf(R"(
      int i, j;
      void f(float a[][50]) {
        for (i = 0; i < 40; i++)
          for (j = 0; j < i; j++) a[i][j] = 0;
      })"),
              HasSubstr(R"(
loop i in 0:40 {
  loop j in 0:i {
    a[i, j] = 0.0
  }
}
i[] = 40:int32
)"));
}

TEST(GraphTest, IsInterpretedWithGivenSymbols) {
  const Sdfg sdfg = OnlyRegion(R"(
      void f(int n, int* x) {
        for (int i = -n; i < n; i++) x[0] += i / 2 * (i % 3);
      })")
                        .sdfg;
  std::vector<Array> inputs = {Array::Of<int32_t>({1}, {0})};
  ASSERT_OK(Interpret(sdfg, absl::MakeSpan(inputs), {{"n", 5}}));
  EXPECT_EQ(inputs[0].At(0).AsInt(), 12);
  EXPECT_THAT(
      Interpret(sdfg, absl::MakeSpan(inputs), {{"n", -1}}).status().message(),
      HasSubstr("symbol n cannot be -1"));
  EXPECT_THAT(Interpret(sdfg, absl::MakeSpan(inputs)).status().message(),
              HasSubstr("n is unknown in a call"));
}

TEST(FindRegionsTest, TakesTheLongestRuns) {
  constexpr std::string_view kSource = R"(void g(void);
      void f(int n, float* a) {
        for (int i = 0; i < n; i++) a[i] = 0;
        a[0] = 1;
        for (int i = 1; i < n; i++) a[i] += a[i - 1];
        g();
        for (int i = 0; i < 4; i++) a[i] = 2;
        g();
        while (a[0] > 0)
          for (int i = 0; i < n; i++) a[i] -= 1;
      })";
  const Findings found = Find(kSource);
  ASSERT_THAT(found.regions, SizeIs(2));
  EXPECT_THAT(found.regions[0].sdfg.body, SizeIs(3));
  EXPECT_EQ(found.regions[1].location.line, 10);
  EXPECT_THAT(
      found.remarks,
      ElementsAre("x.c:9: the loop has no counter that moves in equal steps"));
}

TEST(FindRegionsTest, KeepsToPragmas) {
  EXPECT_EQ(OnlyRegion(R"(void f(int n, float* a) {
        for (int i = 0; i < n; i++) a[i] = 0;
      #pragma scop
        for (int i = 0; i < n; i++) a[i] = 1;
      #pragma endscop
      })")
                .location.line,
            4);
}

TEST(FindRegionsTest, SaysWhyALoopStays) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"for (i = *a; i < n; i++) a[i] = 0;",
       "i is not affine in the loop counters"},
      {"for (i = 0; i < n; i++) a[k[i]] = 0;",
       "a subscript or bound is read from memory, and the iterations may "
       "depend on each other through a"},
      {"for (i = 0; i < n; i++) a[i * i] = 0;",
       "a subscript of a is not affine in the loop counters"},
      {"for (i = 0; i < n; i += n / 2) a[i] = 0;",
       "the loop's step is not a constant"},
      {"for (i = 0; i < n; i--) a[i] = 0;",
       "the condition does not bound the loop's counter"},
      {"for (i = 0; i < n; i++) a[i] = 0, i *= 2;",
       "the loop has no counter that moves in equal steps"},
      {"for (i = 0; i < n; i++) n = k[i];",
       "n is not affine in the loop counters"},
      {"for (unsigned u = 99; u >= 0; u--) a[u] = 0;",
       "a subscript or bound relies on wrap-around"},
      {"for (i = 0; i < n; i++) a[i] = g();", "it calls g"},
      {"for (i = 0; i < n; i++) a[i] = v;", "it reads volatile memory"},
      {"for (i = 0; i < n; i++) a[i] *= 1.5L;",
       "it computes with what is not a plain number"},
      {"for (i = 0; i < n; i++) if (a[i]) break;",
       "a jump leaves the loop's body"},
      {"for (i = 0; i < n; i++) { l: a[i] = 0; }",
       "a label lets control jump in"},
      {"for (i = 0; i < n; i++) a += i, *a = 0;", "the pointer a moves"},
      {"for (i = 0; i < n; i++) *a++ = 0; *a = 1;",
       "the pointer a moves, and is used afterwards"},
      {"for (i = 0; i < 99; i++) b[0][i] = 0;",
       "a subscript of b may leave its row"},
      {"TWICE(for (i = 0; i < n; i++) a[i]++;)",
       "it begins or ends inside a macro"},
      {"_Pragma(\"omp simd\") for (i = 0; i < n; i++) a[i] = 0;",
       "it is under a pragma that may start threads"},
  };
  for (const auto& [loop, reason] : cases) {
    const Findings found = Find(absl::StrCat(
        "#define TWICE(x) x x\n", "float g(void); volatile int v;\n",
        "void f(int i, int n, float* a, int* k, float b[][9]) {\n", loop,
        "\n}"));
    EXPECT_THAT(found.regions, IsEmpty()) << loop;
    EXPECT_THAT(found.remarks, ElementsAre(absl::StrCat("x.c:4: ", reason)))
        << loop;
  }
}

TEST(ParseTest, GivesClangsDiagnostic) {
  EXPECT_THAT(ParseText("int f(void) { return 1 }").status().message(),
              HasSubstr("x.c:1:23: error: expected ';'"));
}

}  // namespace
}  // namespace polyloom::c_frontend
