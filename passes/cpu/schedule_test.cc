#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "passes/contraction/choose_layouts.h"
#include "passes/contraction/tile_reductions.h"
#include "passes/cpu/merge_serial_kernels.h"
#include "passes/cpu/parallelize_maps.h"
#include "passes/cpu/schedule_bodies.h"
#include "passes/fusion/fuse_nests.h"
#include "passes/fusion/split_reductions.h"
#include "passes/testing.h"

namespace polyloom {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

ScheduleOptions NoRefusals() { return {.remarks = FailOnRefusal()}; }
void Tile(Sdfg& sdfg) { TileReductions(sdfg, NoRefusals()); }
void Fuse(Sdfg& sdfg) { FuseNests(sdfg, NoRefusals()); }

TEST(FuseNests, NormalizesEachRowInOnePass) {
  const std::string text = After(Fuse, R"(
    input x: float32[64, 256]
    temporary e: float32[64, 256]
    temporary sum: float32[64]
    output y: float32[64, 256]
    map i in 0:64, j in 0:256 { e[i, j] = exp(x[i, j]) }
    map i in 0:64 { sum[i] = 0.0 }
    map i in 0:64, j in 0:256 { sum[i] add= e[i, j] }
    map i in 0:64, j in 0:256 { y[i, j] = e[i, j] / sum[i] })",
                                 1e-6);
  EXPECT_THAT(text, AllOf(HasSubstr("local e_local: float32[256]"),
                          HasSubstr("local sum_part_local: float32[32]"),
                          HasSubstr("row0 in 0:64 parallel"),
                          Not(HasSubstr("temporary"))));
}

TEST(FuseNests, ReducesARowTwiceWhileItIsInTheCache) {
  const std::string text = After(Fuse, R"(
    input x: int32[40, 40]
    inout sum: int32[40]
    inout most: int32[40]
    inout column: int32[40]
    map i in 0:40, j in 0:40 { sum[i] add= x[i, j] }
    map i in 0:40, j in 0:40 { most[i] max= x[i, j] }
    map i in 0:40, j in 0:40 { column[j] add= x[i, j] })");
  EXPECT_EQ(Parse(text).body.size(), 2);
}

TEST(FuseNests, StreamsALargeOutputThatIsNotReadAgain) {
  const auto fuse = [](Sdfg& sdfg) { FuseNests(sdfg, {{.l2_bytes = 64}}); };
  EXPECT_THAT(After(fuse, R"(
    input x: float32[256]
    output y: float32[256]
    output z: float32[256]
    output small: float32[16]
    map i in 0:256 { y[i] = -x[i] }
    map i in 0:256 { z[i] = y[255 - i] }
    map i in 0:16 { small[i] = x[i] })"),
              AllOf(HasSubstr("y: float32[256]\n"),
                    HasSubstr("z: float32[256] streamed"),
                    HasSubstr("small: float32[16]\n")));
}

TEST(FuseNests, KeepsTheSignOfASumOfNegativeZeros) {
  Sdfg sdfg = Parse(R"(
    output y: float32[]
    y[] = -0.0
    map i in 0:64 { y[] add= -0.0 })");
  Fuse(sdfg);
  EXPECT_THAT(ToText(sdfg), HasSubstr("y_part"));
  EXPECT_TRUE(std::signbit(Results(sdfg).at(0).elements<float>()[0]));
}

TEST(FuseNests, KeepsTheStrictOrderOfResultsThatOverlap) {
  const auto fuse = [](Sdfg& sdfg) {
    FuseNests(sdfg, {.float_mode = FloatMode::kStrict});
  };
  ExpectUnchanged(fuse, R"(
    input x: float32[16, 2, 9]
    inout y: float32[40]
    map j in 0:2, i in 0:16, k in 0:9 { y[2*i + j + k] add= x[i, j, k] })");
}

constexpr char kSmall[] = R"(
    input x: float32[15]
    output y: float32[15]
    output z: float32[15]
    map i in 0:15 { y[i] = -x[i] }
    map i in 0:15 { z[i] = y[14 - i] })";

TEST(FuseNests, MasksARemainderAndWakesNoThread) {
  EXPECT_THAT(After(Fuse, kSmall), AllOf(HasSubstr("0:8 vector {\n  if"),
                                         Not(HasSubstr("parallel"))));
}

// Schedules a graph over n and m for an example of 2 by 2, and compares its
// results at `sizes`. Returns its new text.
template <typename Pass>
std::string AtSizes(Pass pass, std::string_view text,
                    const std::vector<std::vector<int64_t>>& sizes) {
  const Sdfg plain = Parse(absl::StrCat(R"(
    symbol n in [1, inf] typical 2
    symbol m in [1, inf] typical 2)",
                                        text));
  Sdfg sdfg = plain;
  pass(sdfg);
  for (const std::vector<int64_t>& shape : sizes) {
    const auto results = [&](const Sdfg& graph) {
      std::vector inputs = {
          RandomArray(graph[graph.Inputs()[0]].dtype, shape, 1)};
      return Interpret(graph, absl::MakeSpan(inputs)).value();
    };
    EXPECT_TRUE(AllClose(results(sdfg), results(plain), 1e-5))
        << shape[0] << " by " << shape[1];
  }
  return ToText(sdfg);
}

TEST(FuseNests, MergesContiguousLoopsThatBothVary) {
  EXPECT_THAT(AtSizes(Fuse, R"(
    input x: float32[n, m]
    output y: float32[n, m]
    map i in 0:n, j in 0:m { y[i, j] = -x[i, j] })",
                      {{1, 1}, {3000, 3}, {2, 37}}),
              AllOf(HasSubstr("map chunk in 0:(m*n + 2047) // 2048 parallel"),
                    HasSubstr(":8 vector")));
  for (const char* shape :
       {"[n, 3, m] order(1, 2, 0)", "[n, 3, m] order(0, 2, 1)", "[n, 3, m]"}) {
    EXPECT_THAT(AtSizes(Fuse,
                        absl::StrCat(R"(
      input x: float32[n, m]
      temporary t: float32)",
                                     shape, R"(
      output y: float32[n, m]
      map i in 0:n, k in 0:3, j in 0:m { t[i, k, j] = 2.0 }
      map i in 0:n, j in 0:m { y[i, j] = x[i, j] * t[n - 1 - i, 1, m - 1 - j] })"),
                        {{1, 1}, {700, 3}}),
                HasSubstr("(3*m*n + 2047) // 2048 parallel"));
  }
}

TEST(FuseNests, RowsOfAnyLengthTakeVectorsThreadsAndNoScratch) {
  EXPECT_THAT(AtSizes(Fuse, R"(
    input x: float32[n, m]
    temporary e: float32[n, m]
    temporary sum: float32[n]
    output y: float32[n, m]
    map i in 0:n, j in 0:m { e[i, j] = exp(x[i, j]) }
    map i in 0:n { sum[i] = 0.0 }
    map i in 0:n, j in 0:m { sum[i] add= e[i, j] }
    map i in 0:n, j in 0:m { y[i, j] = e[i, j] / sum[i] })",
                      {{1, 1}, {3, 7}, {2, 32}, {2, 45}, {2, 96}, {1, 127}}),
              AllOf(HasSubstr("row0 in 0:n parallel"),
                    HasSubstr("local sum_part_local: float32[32]"),
                    Not(HasSubstr("temporary"))));
}

TEST(FuseNests, CutsALoopThatMayBeLongIntoChunks) {
  EXPECT_THAT(AtSizes(Fuse, R"(
    input x: float32[n, m]
    output y: float32[n, m]
    map i in 0:n, j in 0:m { y[i, j] = exp(x[i, j]) + x[0, j] })",
                      {{2, 3}, {1, 2048}, {2, 4141}}),
              HasSubstr("chunk in 0:(m + 2047) // 2048 parallel"));
}

TEST(FuseNests, TransposesInSquares) {
  EXPECT_THAT(AtSizes(Fuse, R"(
    input x: int32[n, m]
    output y: int32[m, n]
    map i in 0:m, j in 0:n { y[i, j] = x[j, i] })",
                      {{1, 1}, {3, 70}, {70, 3}, {64, 8}, {77, 131}}),
              HasSubstr("row in 0:8 unrolled, lane in 0:8 vector"));
}

void Split(Sdfg& sdfg) { SplitLongReductions(sdfg, NoRefusals()); }

TEST(SplitLongReductions, FewRowsTakeAVersionOfTheirOwn) {
  EXPECT_THAT(AtSizes(Split, R"(
    input x: int32[n, m]
    temporary sum: int32[n]
    output y: int32[n, m]
    map i in 0:n { sum[i] = 1:int32 }
    map i in 0:n, j in 0:m { sum[i] add= x[i, j] }
    map i in 0:n, j in 0:m { y[i, j] = x[i, j] - sum[i] })",
                      {{9, 5}, {1, 65536}, {2, 33001}}),
              AllOf(HasSubstr("sum_blocks: int32[n, m // 4096]"),
                    HasSubstr("row0 in 0:n parallel")));
}

TEST(SplitLongReductions, CutsTheRowsOfFewColumnsAndEitherSideOfAWholeArray) {
  EXPECT_THAT(
      AtSizes(Split, R"(
    input x: int32[n, m]
    output columns: int32[m]
    output all: int32[]
    map j in 0:m { columns[j] = 0:int32 }
    map i in 0:n, j in 0:m { columns[j] add= x[i, j] }
    all[] = 0:int32
    map i in 0:n, j in 0:m { all[] add= x[i, j] })",
              {{5, 5}, {22001, 3}, {515, 131}, {2, 33001}}),
      AllOf(HasSubstr("columns_blocks: int32[n // 64, m]"),
            HasSubstr("int32[n // 32]"), HasSubstr("int32[m // 4096]")));
}

TEST(SplitLongReductions, LeavesManyResultsSingleTermsAndStrictSums) {
  const auto sum = [](std::string_view rows) {
    return absl::Substitute(R"(
    input x: float32[$0, 65536 // $0]
    inout y: float32[$0]
    map i in 0:$0, j in 0:65536 // $0 { y[i] add= x[i, j] })",
                            rows);
  };
  ExpectUnchanged(Split, sum("8"));
  ExpectUnchanged(Split, R"(
    input x: float32[]
    inout y: float32[]
    map { y[] add= x[] })");
  ExpectUnchanged(
      [](Sdfg& sdfg) {
        SplitLongReductions(sdfg, {.float_mode = FloatMode::kStrict});
      },
      sum("2"));
}

TEST(TileReductions, CopiesTheKernelOfAnIdenticalLayer) {
  const std::string text = After(Tile, R"(
    input x: float32[20, 16]
    constant first: float32[16, 16] = random(1)
    constant second: float32[16, 16] = random(2)
    temporary hidden: float32[20, 16]
    temporary deeper: float32[20, 16]
    temporary deepest: float32[20, 16]
    output y: float32[20, 16]
    map i in 0:20, j in 0:16 { hidden[i, j] = 0.0 }
    map i in 0:20, j in 0:16, k in 0:16 { hidden[i, j] add= x[i, k] * first[j, k] }
    map i in 0:20, j in 0:16 { deeper[i, j] = 0.0 }
    map i in 0:20, j in 0:16, k in 0:16 @("m.py", 1, "") { deeper[i, j] add= hidden[i, k] * first[j, k] }
    map i in 0:20, j in 0:16 { deepest[i, j] = 0.0 }
    map i in 0:20, j in 0:16, k in 0:16 @("m.py", 2, "") { deepest[i, j] add= deeper[i, k] * second[j, k] }
    map i in 0:20, j in 0:16 { y[i, j] = 0.0 }
    map i in 0:20, j in 0:16, k in 0:16 { y[i, j] add= deepest[i, k] * deeper[i, k] }
  )",
                                 1e-5);
  EXPECT_THAT(text, AllOf(HasSubstr("local deeper_tile"),
                          HasSubstr("local deepest_tile"),
                          HasSubstr(R"(@("m.py", 1, ""))"),
                          HasSubstr(R"(@("m.py", 2, ""))")));
}

TEST(ParallelizeMaps, GathersWholeRowsOnThreads) {
  EXPECT_THAT(After(ParallelizeMaps, R"(
    input rows: int64[300]
    input table: float32[7, 300]
    output y: float32[300, 300]
    map i in 0:300, j in 0:300 {
      let r in 0:7 = rows[i]
      y[i, j] = table[r, j]
    })"),
              HasSubstr("map i in 0:300 parallel {\n  let r in 0:7 = rows[i]\n "
                        " map j in 0:300 {"));
}

TEST(ParallelizeMaps, ScansStripsOfColumnsInStep) {
  const std::string after = After(ParallelizeMaps, R"(
    input x: float32[5, 300]
    output y: float32[5, 300]
    local total: float32[]
    map j in 0:300 local(total) {
      total[] = 0.0
      loop i in 0:5 {
        total[] = total[] + x[i, j]
        y[i, j] = total[]
      }
    })");
  EXPECT_THAT(after, HasSubstr("local total: float32[160]"));
  EXPECT_THAT(after, HasSubstr("loop i in 0:5 {\n    map j in 160*j_strip:"));
}

TEST(ParallelizeMaps, LeavesAHistogramToOneThread) {
  EXPECT_THAT(After(ParallelizeMaps, R"(
    input x: int64[90000]
    inout counts: int64[7]
    map i in 0:90000 {
      let bin in 0:7 = x[i]
      counts[bin] add= 1
    })"),
              Not(HasSubstr("parallel")));
}

TEST(ScheduleBodies, LeavesAStepWhosePartialResultsWouldGrow) {
  std::vector<std::string> refusals;
  const ScheduleOptions options{.remarks = Into(refusals)};
  const auto schedule = [&](Sdfg& sdfg) {
    return ScheduleBodies(sdfg, options, [](Sdfg& body) {
      Tile(body);
      return absl::OkStatus();
    });
  };
  ExpectUnchanged(schedule, R"(
    input a: float32[4200, 16]
    input b: float32[4200, 8]
    temporary t: float32[16, 8]
    inout y: float32[16, 8]
    loop n in 2:4201 step 4198 {
      map i in 0:16, j in 0:8 { t[i, j] = 0.0 }
      map i in 0:16, j in 0:8, k in 0:n { t[i, j] add= a[k, i] * b[k, j] }
      map i in 0:16, j in 0:8 { y[i, j] = y[i, j] + t[i, j] }
    })");
  options.remarks.Flush();
  EXPECT_THAT(refusals, ::testing::Contains(HasSubstr("known only inside it")));
}

TEST(MergeSerialKernels, LeavesOneNode) {
  EXPECT_EQ(Parse(After(MergeSerialKernels, kSmall)).body.size(), 1);
}

TEST(ChooseLayouts, SpreadsChannelsLastFromAContraction) {
  EXPECT_THAT(After([](Sdfg& sdfg) { ChooseLayouts(sdfg, {}); }, R"(
    input x: float32[3, 20]
    constant w: float32[16, 3] = random(1)
    temporary t: float32[16, 20]
    temporary u: float32[16, 20]
    output y: float32[16, 20]
    map k in 0:16, p in 0:20 { t[k, p] = 0.0 }
    map k in 0:16, p in 0:20, c in 0:3 { t[k, p] add= x[c, p] * w[k, c] }
    map k in 0:16, p in 0:20 { u[k, p] = -t[k, p] }
    map k in 0:16, p in 0:20 { y[k, p] = u[k, p] })"),
              AllOf(HasSubstr("t: float32[16, 20] order(1, 0)"),
                    HasSubstr("u: float32[16, 20] order(1, 0)")));
}

}  // namespace
}  // namespace polyloom
