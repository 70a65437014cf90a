#include "passes/loops/optimize_loops.h"

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "passes/testing.h"

namespace polyloom {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

// Optimizes for n = `planned` and t = 100, and compares the results at n =
// `run` and t = 5, which the interpreter can afford.
std::string Optimized(std::string_view loops, int planned, int run,
                      FloatMode mode = FloatMode::kRelaxed) {
  const Sdfg original =
      Parse(absl::StrCat("symbol n in [1, 4000] typical ", planned, R"(
      symbol t in [1, 1000] typical 100
      input steps: int32[t]
      )",
                         loops));
  Sdfg sdfg = original;
  OptimizeLoops(sdfg, {.float_mode = mode, .remarks = FailOnRefusal()});
  const auto results = [&](const Sdfg& graph) {
    std::vector<Array> arrays;
    for (const ContainerId id : graph.Inputs()) {
      std::vector<int64_t> shape;
      for (const SymInt& size : graph[id].shape) {
        shape.push_back(*Substitute(size, {{"n", run}, {"t", 5}}).AsConstant());
      }
      arrays.push_back(RandomArray(graph[id].dtype, shape, arrays.size()));
    }
    EXPECT_OK(Interpret(graph, absl::MakeSpan(arrays)));
    return arrays;
  };
  // Integers are exact in any order, and so is strict floating point.
  EXPECT_TRUE(AllClose(results(sdfg), results(original), 0)) << ToText(sdfg);
  return ToText(sdfg);
}

constexpr char kPacked[] = "_packed_local: ";

constexpr char kMatrices[] = R"(
    inout a: int64[n, n]
    inout b: int64[n, n]
    inout c: int64[n, n]
    temporary s: int64[]
)";

std::string OnMatrices(std::string_view loops, int run = 29) {
  return Optimized(absl::StrCat(kMatrices, loops), 1000, run);
}

TEST(OptimizeLoops, PacksAProductThatSumsInAScalar) {
  EXPECT_THAT(OnMatrices(R"(
    loop j in 0:n step 1 { loop i in 0:n step 1 {
      s[] = 0
      loop k in n - 1:-1 step -1 { s[] = s[] + 3 * a[k, i] * b[j, k] }
      c[i, j] = s[]
    } })"),
              AllOf(HasSubstr(kPacked), HasSubstr("balanced")));
}

TEST(OptimizeLoops, PacksTriangularProducts) {
  for (const char* range : {"0:i", "j:n", "j + 1:i"}) {
    EXPECT_THAT(OnMatrices(absl::StrCat(
                    R"(
      loop i in 0:n step 1 { loop j in 0:i + 1 step 1 {
        loop k in )",
                    range, R"( step 1 { c[i, j] = c[i, j] - a[i, k] * b[k, j] }
      } })")),
                HasSubstr(kPacked));
  }
}

TEST(OptimizeLoops, ATriangleOfTwoResultsKeepsItsTerms) {
  for (const char* range : {"0:j", "j + 1:n", "i:j + 1"}) {
    EXPECT_THAT(OnMatrices(absl::StrCat(
                               R"(
      loop i in 0:n - 2 step 1 { loop j in 0:n step 1 {
        loop k in )",
                               range, R"( step 1 {
          c[i, j] = c[i, j] - (a[i, k] + 10) * (b[k, j] + 10)
        }
      } })"),
                           /*run=*/3),
                HasSubstr(kPacked));
  }
}

TEST(OptimizeLoops, PacksTheTrailingUpdateOfAFactorization) {
  EXPECT_THAT(OnMatrices(R"(
    loop k in 0:n step 1 {
      loop i in k + 1:n step 1 { a[i, k] = xor(a[i, k], a[k, k]) }
      loop i in k + 1:n step 1 { loop j in k + 1:n step 1 {
        a[i, j] = a[i, j] - a[i, k] * a[k, j]
      } }
    })",
                         151),
              AllOf(HasSubstr(kPacked), HasSubstr("loop front")));
}

TEST(OptimizeLoops, PacksAFactorizationThatSumsInScalarsByColumns) {
  EXPECT_THAT(OnMatrices(R"(
    loop j in 0:n step 1 {
      s[] = a[j, j]
      loop k in 0:j step 1 { s[] = s[] - a[j, k] * a[j, k] }
      a[j, j] = s[]
      loop i in j + 1:n step 1 {
        s[] = a[i, j]
        loop k in 0:j step 1 { s[] = s[] - a[i, k] * a[j, k] }
        a[i, j] = xor(s[], a[j, j])
      }
    })",
                         151),
              HasSubstr(kPacked));
}

std::string SumsInAScalar(std::string_view end_of_sum) {
  return OnMatrices(absl::StrCat(R"(
    loop i in 0:n { loop j in 0:i {
      s[] = a[i, j]
      loop k in 0:)",
                                 end_of_sum,
                                 R"( { s[] = s[] - a[i, k] * a[k, j] }
      a[i, j] = xor(s[], a[j, j])
    } })"));
}

TEST(OptimizeLoops, SumsInTheElementThatAScalarStandsFor) {
  EXPECT_THAT(SumsInAScalar("j"), Not(HasSubstr("s_own")));
  // Its last term needs the element's old value.
  EXPECT_THAT(SumsInAScalar("j + 1"), HasSubstr("s_own"));
}

TEST(OptimizeLoops, PacksAProductThatReadsOldRowsOfItsResult) {
  EXPECT_THAT(OnMatrices(R"(
    loop i in 0:n step 1 { loop j in 0:n step 1 {
      loop k in i + 1:n step 1 { b[i, j] = b[i, j] + a[k, i] * b[k, j] }
    } })",
                         83),
              HasSubstr(kPacked));
}

TEST(OptimizeLoops, PacksAMaxPlusRecurrenceThatRunsUpwards) {
  EXPECT_THAT(OnMatrices(R"(
    loop i in n - 1:-1 step -1 { loop j in i + 1:n step 1 {
      loop k in i + 1:j step 1 {
        if a[i, k] + a[k + 1, j] > a[i, j] { a[i, j] = a[i, k] + a[k + 1, j] }
      }
    } })",
                         160),
              HasSubstr(kPacked));
}

TEST(OptimizeLoops, PacksNoProductWhoseColumnsShiftWithTheRow) {
  EXPECT_THAT(Optimized(R"(
    inout a: int64[n, n]
    inout band: int64[n, 2*n]
    loop i in 0:n { loop j in 0:n { loop k in 0:n {
      band[i, i + j] = band[i, i + j] + a[i, k] * a[k, j]
    } } })",
                        1000, 29),
              Not(HasSubstr(kPacked)));
}

TEST(OptimizeLoops, SizesPackedBlocksByTheFactorsAndNotTheResult) {
  EXPECT_THAT(Optimized(R"(
    inout a: int64[n, n]
    inout c: int8[n, n]
    loop i in 0:n { loop j in 0:n { loop k in 0:n {
      c[i, j] = c[i, j] + int8(a[i, k] * a[k, j])
    } } })",
                        4000, 29),
              HasSubstr("a_packed_local: int64[256, 2, 32]"));
}

TEST(OptimizeLoops, PacksAProductWhoseTermSharesItsParts) {
  std::string squares;
  for (int i = 0; i < 20; ++i) squares += "s[] = s[] * s[] + s[]\n";
  EXPECT_THAT(OnMatrices(absl::StrCat(R"(
    loop i in 0:n { loop j in 0:n { loop k in 0:n {
      s[] = a[i, k] + b[k, j]
      )",
                                      squares, R"(
      c[i, j] = c[i, j] + s[]
    } } })"),
                         13),
              HasSubstr(kPacked));
}

TEST(OptimizeLoops, KeepsAScalarThatIsReadUnderAPredicate) {
  EXPECT_THAT(OnMatrices(R"(
    loop i in 0:n { loop j in 0:n {
      s[] = a[i, j] + 1
      b[i, j] = s[ | j >= 3]
    } })"),
              HasSubstr("s_own"));
}

TEST(OptimizeLoops, SplitsAroundThePivot) {
  EXPECT_THAT(
      OnMatrices(R"(
    loop k in 0:n step 1 { loop i in 0:n step 1 { loop j in 0:n step 1 {
      a[i, j] = min(a[i, j], a[i, k] + a[k, j])
    } } })"),
      AllOf(Not(HasSubstr(kPacked)), HasSubstr("vector"), HasSubstr("chunk")));
}

TEST(OptimizeLoops, TilesTimeAndKeepsTheInnerLoopInVectors) {
  EXPECT_THAT(OnMatrices(R"(
    loop time in 0:t step 1 {
      loop i in 1:n - 1 step 1 { loop j in 1:n - 1 step 1 {
        b[i, j] = a[i - 1, j] + a[i + 1, j] - a[i, j - 1] + a[i, j + 1]
      } }
      loop i in 1:n - 1 step 1 { loop j in 1:n - 1 step 1 { a[i, j] = b[i, j] } }
    })",
                         70),
              AllOf(HasSubstr("loop front"), HasSubstr("balanced"),
                    HasSubstr("vector")));
}

TEST(OptimizeLoops, KeepsTheLastValueOfAScalarAndOfAWorkArray) {
  EXPECT_THAT(Optimized(R"(
    inout a: int64[n, n]
    inout row: int64[n]
    inout last: int64[]
    inout hit: int64[]
    loop i in 0:n step 1 {
      loop j in 0:n step 1 { last[] = a[i, j] + 3  row[j] = last[] * last[] }
      loop j in 0:n step 2 {
        a[i, j] = row[n - 1 - j]
        if row[j] > 100 { hit[] = index(i) } else { a[i, j] = 7 }
      }
    })",
                        2000, 19),
              HasSubstr("parallel"));
}

TEST(OptimizeLoops, KeepsALastValueThatIsComputedFromAnEarlierOne) {
  for (const char* first :
       {"last[] = a[i, j] + 3",
        "last[] = 1  loop k in 0:n { last[] add= a[k, j] }"}) {
    EXPECT_THAT(OnMatrices(absl::StrCat(R"(
      inout last: int64[]
      loop i in 0:n { loop j in 0:n { )",
                                        first, R"(
        last[] = xor(last[], b[i, j])
      } })")),
                Not(HasSubstr("xor(last[]")));
  }
}

TEST(OptimizeLoops, LaysAWorkArrayOutLikeTheColumnsThatItServes) {
  EXPECT_THAT(Optimized(R"(
    inout a: float32[n, n]
    temporary line: float32[n]
    temporary scale: float32[]
    loop j in 0:n {
      line[0] = a[0, j]
      loop i in 1:n {
        scale[] = 2.0 + line[i - 1] * line[i - 1]
        line[i] = a[i, j] / scale[]
      }
      loop i in 0:n { a[i, j] = a[i, j] + line[n - 1 - i] }
    })",
                        1000, 37),
              AllOf(HasSubstr("order(1, 0)"), HasSubstr("vector"),
                    Not(HasSubstr("temporary scale_own"))));
}

constexpr char kNearest[] = R"(
    inout a: int64[n]
    inout b: int64[n]
    inout nearest: int64[n]
    inout last: int64[]
    temporary best: int64[]
    temporary at: int64[]
    loop i in 0:n {
      best[] = 1000000
      at[] = -1
      loop j in 0:n {
        last[] = 0
        loop k in 0:2 { last[] = last[] + xor(a[i], b[j] + index(k)) }
        if last[] < best[] { best[] = last[]  at[] = index(j) }
      }
      nearest[i] = at[]
    })";

// The bytes of all temporaries that planning for small sizes leaves at n.
int64_t ScratchBytes(std::string_view loops, int64_t n) {
  Sdfg sdfg = Parse(absl::StrCat(R"(
      symbol n in [1, inf] typical 200
      symbol t in [1, inf] typical 100
      )",
                                 loops));
  OptimizeLoops(sdfg, {});
  SymInt bytes;
  for (const Container& container : sdfg.containers()) {
    if (container.role == Role::kTemporary) {
      bytes = bytes + container.ByteCount();
    }
  }
  return Typical(Substitute(bytes, {{"n", n}, {"t", 30'000}}));
}

TEST(OptimizeLoops, KeepsAllPairsOnlyForAStripOfRows) {
  EXPECT_LT(ScratchBytes(kNearest, 100'000), 32 << 20);
  // Two strips.
  EXPECT_THAT(Optimized(kNearest, 200, 1500), HasSubstr("loop strip"));
}

TEST(OptimizeLoops, ReusesAFewWorkRowsOfAnyLength) {
  constexpr char kRows[] = R"(
    input a: float64[n, n]
    inout b: float64[n, n]
    temporary row: float64[n]
    loop i in 1:n {
      loop j in 0:n { row[j] = a[i - 1, j] + a[i, j] }
      loop j in 1:n { b[i, j] = row[j - 1] * row[n - j] }
    })";
  EXPECT_LE(ScratchBytes(kRows, 100'000), 64 * 100'000 * 8);
}

TEST(OptimizeLoops, TakesNoMemoryForTheStepsOfALoopWithoutData) {
  constexpr char kSeries[] = R"(
    inout a: int64[n]
    temporary term: int64[]
    loop i in 0:n { a[i] = a[i] + 1 }
    loop i in 1:n { loop step in 0:2*t*t {
      term[] = 0
      loop k in 0:40 { term[] = term[] + xor(index(step), index(i + k)) }
      a[i] = a[i] * a[i - 1] + term[]
    } }
    loop i in 0:n { a[i] = a[i] * 3 })";
  EXPECT_LT(ScratchBytes(kSeries, 1000), 32 << 20);
  EXPECT_THAT(Optimized(kSeries, 200, 19), HasSubstr("loop outer"));
}

// isl merges the three residues into one step, and adds a dimension for them.
TEST(OptimizeLoops, KeepsARecurrenceInsideInterleavedResidues) {
  EXPECT_THAT(Optimized(R"(
    inout a: int32[n, n]
    inout last: int32[]
    loop i in 0:n {
      if holds(i % 3 == 1) {
        loop j in 0:n { last[] = last[] * 3:int32 + a[i, j] }
      } else {
        last[] = last[] * last[] + a[i, i]
      }
    })",
                        1000, 37),
              AllOf(HasSubstr("3*i_0 + 1"), HasSubstr("loop j_1"),
                    Not(HasSubstr("map"))));
}

TEST(OptimizeLoops, LeavesWhatItCannotPlanAndSaysWhy) {
  const Sdfg original = Parse(R"(
    inout a: float32[100]
    loop i in 0:10 @("square.c", 7, "") { loop j in 0:i*i { a[j] = a[j] + 1.0 } })");
  Sdfg sdfg = original;
  std::vector<std::string> refusals;
  OptimizeLoops(sdfg, {.remarks = Into(refusals)});
  EXPECT_THAT(refusals,
              ::testing::ElementsAre("square.c:7: not fully optimized: the "
                                     "bounds of loop j are not affine"));
  EXPECT_EQ(sdfg, original);
}

constexpr char kRowSums[] = R"(
    input a: float32[n, n]
    inout sum: float32[]
    loop i in 0:n step 1 { loop j in 0:n step 1 { sum[] = sum[] + a[j, i] } })";

TEST(OptimizeLoops, PacksStrictProductsAndKeepsTheirBits) {
  for (const char* loops :
       {"loop j in 0:n { loop k in 0:n", "loop j in 0:i + 1 { loop k in j:n"}) {
    for (const int size : {1, 3, 29}) {
      EXPECT_THAT(
          Optimized(
              absl::StrCat(R"(
        inout a: float32[n, n]
        inout c: float32[n, n]
        loop i in 0:n { )",
                           loops,
                           " { c[i, j] = c[i, j] - a[i, k] * a[j, k] } } }"),
              1000, size, FloatMode::kStrict),
          HasSubstr(kPacked));
    }
  }
}

TEST(OptimizeLoops, FinishesAProductInItsTiles) {
  for (const int size : {1, 3, 29}) {
    EXPECT_THAT(Optimized(R"(
      inout a: float32[n, n]
      inout b: float32[n]
      inout c: float32[n, n]
      temporary s: float32[]
      loop i in 0:n { b[i] = -b[i] }
      loop i in 0:n { loop j in 0:n {
        s[] = b[j]
        loop k in 0:n { s[] = s[] + a[i, k] * a[j, k] }
        c[i, j] = s[] * c[i, j] / b[i]
      } }
      loop i in 0:n { a[i, i] = c[0, i] })",
                          1000, size, FloatMode::kStrict),
                AllOf(HasSubstr(kPacked), Not(HasSubstr("temporary"))));
  }
}

TEST(OptimizeLoops, KeepsTheOrderOfAStrictSum) {
  EXPECT_THAT(Optimized(kRowSums, 1000, 37, FloatMode::kStrict),
              Not(HasSubstr("vector")));
}

TEST(OptimizeLoops, AddsTheLanesOfAStrictConditionalSumInOrder) {
  EXPECT_THAT(Optimized(R"(
    input x: float32[n]
    inout sum: float32[]
    loop i in 0:n { if 0.0 < x[i] { sum[] = sum[] + x[i] / 3.0 } })",
                        1000, 203, FloatMode::kStrict),
              AllOf(HasSubstr("vector"), HasSubstr("loop term")));
}

TEST(OptimizeLoops, MasksARemainderWhereThereAreMaskRegisters) {
  const auto optimize = [](Sdfg& sdfg) {
    OptimizeLoops(sdfg, {.target = {.vector_bytes = 64}});
  };
  for (const int size : {3, 8, 45}) {
    EXPECT_THAT(
        After(optimize, absl::StrCat("symbol n in [1, 99] typical ", size, R"(
      input x: int64[n]
      inout y: int64[n]
      inout sum: int64[]
      loop i in 0:n step 1 { y[i] = y[i] * x[i] }
      loop i in 0:n step 1 { sum[] = sum[] + y[i] })")),
        testing::ContainsRegex("vector \\{\\s+if holds"));
  }
}

TEST(OptimizeLoops, HasThreadsUnlessTheWorkIsLittleAtAllSizes) {
  const auto copy = [](std::string_view end) {
    return Optimized(absl::StrCat(kMatrices, "loop i in 0:", end,
                                  " step 1 { loop j in 0:", end,
                                  " step 1 { a[j, i] = b[j, i] } }"),
                     100, 11);
  };
  EXPECT_THAT(copy("min(n, 100)"),
              AllOf(HasSubstr("vector"), Not(HasSubstr("parallel"))));
  EXPECT_THAT(copy("n"), AllOf(HasSubstr("vector"), HasSubstr("parallel")));
}

}  // namespace
}  // namespace polyloom
