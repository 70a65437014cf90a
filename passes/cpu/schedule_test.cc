#include <cmath>
#include <string>
#include <vector>

#include "passes/contraction/choose_layouts.h"
#include "passes/contraction/tile_reductions.h"
#include "passes/cpu/merge_serial_kernels.h"
#include "passes/cpu/parallelize_maps.h"
#include "passes/cpu/schedule_bodies.h"
#include "passes/fusion/fuse_nests.h"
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

TEST(FuseNests, CoversARemainderWithNarrowerVectorsAndWakesNoThread) {
  EXPECT_THAT(After(Fuse, kSmall),
              AllOf(HasSubstr("0:8 vector"), HasSubstr("0:4 vector"),
                    HasSubstr("0:2 vector"), Not(HasSubstr("parallel"))));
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
