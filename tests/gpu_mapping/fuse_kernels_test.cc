#include "passes/gpu/fuse_kernels.h"

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/gpu_mapping/testing.h"

namespace polyloom::gpu {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

const Trial kRounded{.tolerance = 1e-5};
const Trial kStrict{.float_mode = FloatMode::kStrict};

std::string Call(std::string_view op, std::string_view in, std::string_view out,
                 std::string_view attributes) {
  return absl::StrCat("input x: ", in, "\noutput y: ", out, "\ncall ", op,
                      "(x) -> (y) {", attributes, "}");
}

std::string Softmax(std::string_view shape, int axis = 1) {
  const std::string type = absl::StrCat("float32", shape);
  return Call("softmax", type, type, absl::StrCat("axis = ", axis));
}

int Count(std::string_view text, std::string_view part) {
  const size_t at = text.find(part);
  return at == std::string_view::npos ? 0
                                      : 1 + Count(text.substr(at + 1), part);
}

TEST(FuseKernelsTest, FusesPointwiseNestsIntoVectors) {
  const Mapping mapping = Mapped(R"(
    input x: float32[4, 12, 7, 7]
    input scale: float32[12]
    temporary t: float32[4, 12, 7, 7]
    output y: float32[4, 12, 7, 7]
    output z: float32[4, 12, 7, 7]
    map n in 0:4, c in 0:12, i in 0:7, j in 0:7 {
      t[n, c, i, j] = x[n, c, i, j] * scale[c]
    }
    map n in 0:4, c in 0:12, i in 0:7, j in 0:7 {
      y[n, c, i, j] = max(t[n, c, i, j], 0.0)
    }
    map n in 0:4, c in 0:12, i in 0:7, j in 0:7 {
      z[n, c, i, j] = -t[n, c, i, j]
    })");
  EXPECT_EQ(mapping.kernels, 1);
  EXPECT_THAT(mapping.text,
              AllOf(HasSubstr("0:4 vector"), Not(HasSubstr("temporary"))));
}

TEST(FuseKernelsTest, GivesAThreadSeveralRowsOfAStencil) {
  const Mapping mapping =
      Mapped(R"(
    symbol n in [0, inf] typical 133
    input u: float64[n, n]
    inout v: float64[n, n]
    map i in 1:n - 1, j in 1:n - 1 {
      v[i, j] = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
    })",
             {.sizes = {{{"n", 0}}, {{"n", 3}}, {{"n", 10}}}});
  EXPECT_THAT(mapping.text, HasSubstr("item in 0:4 unrolled"));
}

TEST(FuseKernelsTest, RepeatsAlongOneOddDimension) {
  EXPECT_THAT(Mapped(R"(
    inout x: int8[1001]
    map i in 0:1001 {
      x[i] = x[i] * x[i]
    })")
                  .text,
              HasSubstr("item in 0:4 unrolled"));
}

TEST(FuseKernelsTest, ReadsWholeSectorsInATranspose) {
  EXPECT_THAT(Mapped(Call("permute", "float32[50, 43]", "float32[43, 50]",
                          "order = [1, 0]"))
                  .text,
              HasSubstr("0:8 vector"));
}

TEST(FuseKernelsTest, ReadsARowOfSoftmaxOnce) {
  for (const char* shape :
       {"[21, 256]", "[21, 77]", "[3, 3000]", "[1, 1000]"}) {
    const Mapping mapping = Mapped(Softmax(shape), kRounded);
    EXPECT_EQ(mapping.kernels, 1) << shape;
    EXPECT_EQ(Count(mapping.text, "= x["), 1) << mapping.text;
    EXPECT_THAT(mapping.text,
                AllOf(HasSubstr(" warp"), Not(HasSubstr("temporary"))));
  }
}

TEST(FuseKernelsTest, NormalizesOverSeveralAxes) {
  const Mapping mapping = Mapped(R"(
    input x: float32[3, 7, 6, 40]
    input w: float32[6, 40]
    output y: float32[3, 7, 6, 40]
    output mean: float32[3, 7, 1, 1]
    output rstd: float32[3, 7, 1, 1]
    call layer_norm(x, w, w) -> (y, mean, rstd) {axis = 2, epsilon = 0.001})",
                                 kRounded);
  EXPECT_THAT(mapping.text, HasSubstr("0:4 vector"));
  EXPECT_EQ(Count(mapping.text, "= x["), 1) << mapping.text;
}

TEST(FuseKernelsTest, TakesRowsOfAnyLength) {
  for (const char* most : {"inf", "300"}) {
    Mapped(absl::StrCat("symbol m in [0, inf] typical 9\nsymbol n in [0, ",
                        most, "] typical 100\n", Softmax("[m, n]")),
           {.tolerance = 1e-5,
            .sizes = {{{"m", 0}}, {{"n", 0}}, {{"n", 1}}, {{"n", 300}}}});
  }
}

TEST(FuseKernelsTest, PutsNeighbouringColumnsInAWarp) {
  const Mapping mapping = Mapped(Softmax("[100, 45]", 0), kRounded);
  EXPECT_EQ(mapping.kernels, 1);
  EXPECT_THAT(mapping.text, HasSubstr("[8, 32] shared"));
}

TEST(FuseKernelsTest, ReducesLongRowsAndColumnsInTwoStages) {
  const Trial trial{.target = {.multiprocessors = 4}};
  EXPECT_EQ(
      Mapped(Call("sum", "int32[201, 199]", "int32[]", "axes = [0, 1]"), trial)
          .kernels,
      2);
  EXPECT_EQ(
      Mapped(Call("max", "float32[1999, 20]", "float32[20]", "axes = [0]"),
             trial)
          .kernels,
      2);
  Mapped(absl::StrCat("symbol n in [0, inf] typical 20000\n",
                      Call("sum", "int64[2, n]", "int64[2]", "axes = [1]")),
         {.target = trial.target, .sizes = {{{"n", 0}}, {{"n", 130}}}});
}

TEST(FuseKernelsTest, NeverLeavesASumOfUnknownLengthToOneBlock) {
  EXPECT_EQ(
      Mapped(absl::StrCat("symbol n in [0, inf] typical 100\n",
                          Call("sum", "int64[n]", "int64[]", "axes = [0]")),
             {.target = {.multiprocessors = 4},
              .sizes = {{{"n", 0}}, {{"n", 3000}}}})
          .kernels,
      2);
}

TEST(FuseKernelsTest, KeepsTheOrderOfStrictSums) {
  Mapped(Softmax("[21, 256]"), kStrict);
  Mapped(Softmax("[100, 45]", 0), kStrict);
  EXPECT_THAT(
      Mapped(Call("sum", "float32[201, 199]", "float32[]", "axes = [0, 1]"),
             kStrict)
          .text,
      Not(HasSubstr(" warp")));
}

TEST(FuseKernelsTest, PoolsInOneThread) {
  const Mapping mapping =
      Mapped(Call("max_pool", "float32[1, 8, 17, 17]", "float32[1, 8, 9, 9]",
                  "window = [3, 3], stride = [2, 2], padding = [1, 1, 1, 1]"));
  EXPECT_EQ(mapping.kernels, 1);
  EXPECT_EQ(mapping.barriers, 0);
}

TEST(FuseKernelsTest, RunsTinyNestsInOneBlock) {
  const Mapping mapping = Mapped(R"(
    inout x: int32[10, 10]
    output t: int32[10, 10]
    map i in 0:10, j in 0:10 {
      t[i, j] = x[9 - j, i]
    }
    map i in 0:10, j in 0:10 {
      x[i, j] = t[9 - i, 9 - j]
    })");
  EXPECT_EQ(mapping.kernels, 1);
  EXPECT_EQ(mapping.barriers, 1);
}

TEST(FuseKernelsTest, TellsAHeldRowOfSumsFromOneSum) {
  const Mapping mapping = Mapped(R"(
    input x: int32[12, 7]
    temporary sums: int32[7]
    output y: int32[7]
    output z: int32[5]
    map i in 0:5 {
      z[i] = x[i, 0]
    }
    map j in 0:7 {
      sums[j] = 0:int32
    }
    map i in 0:12, j in 0:7 {
      sums[j] add= x[i, j]
    }
    map j in 0:7 {
      y[j] = sums[j] * sums[j]
    })");
  EXPECT_THAT(mapping.text, HasSubstr("sums_held: int32[32, 1, 1] per_thread"));
}

TEST(FuseKernelsTest, LeavesResultsWithoutTermsAlone) {
  Mapped(R"(
    input a: int32[60, 60]
    inout y: int32[59]
    map i in 0:60, j in 0:i {
      y[i - 1] add= a[i, j]
    })");
}

TEST(FuseKernelsTest, FallsBackWhereThreadsWouldShareAResult) {
  const Mapping mapping = Mapped(R"(
    input a: int32[40]
    inout y: int32[80]
    output z: int32[40]
    map i in 0:40 { z[i] = a[39 - i] * a[i] }
    map i in 0:40, j in 0:40 { y[i + j] add= a[i] * a[j] })",
                                 {.wants_all_remarks = true});
  EXPECT_THAT(mapping.remarks,
              Contains(AllOf(HasSubstr("the plan of its kernel was refused"),
                             HasSubstr("carries a dependence through y"))));
  EXPECT_THAT(mapping.text, HasSubstr("map i in 0:40, j in 0:40 {"));
}

// The kernel would also merge into the results past 29, which have no terms.
// Other rows write those.
TEST(FuseKernelsTest, CountsResultsWithoutTermsAsWritten) {
  const Mapping mapping = Mapped(R"(
    input a: int32[60, 60]
    inout y: int32[60]
    map i in 0:60, j in 0:60 { y[i | 29 - i - j >= 0] add= a[i, j] }
    map i in 0:60 { y[89 - i | i - 30 >= 0] = y[i | 29 - i >= 0] })",
                                 {.wants_all_remarks = true});
  EXPECT_THAT(mapping.remarks, Contains(HasSubstr("a dependence through y")));
}

TEST(FuseKernelsTest, StoresNoResultWithoutTermsThatAnotherRowReads) {
  const Mapping mapping = Mapped(R"(
    input a: int32[60, 60]
    inout y: int32[60]
    map i in 0:60, j in 0:60 {
      y[i | 29 - i - j >= 0] add= a[i, j] * y[59 - i | 29 - i - j >= 0]
    })",
                                 {.wants_all_remarks = true});
  EXPECT_THAT(mapping.remarks, Contains(HasSubstr("results without terms")));
}

TEST(FuseKernelsTest, DividesNoStrictSumAmongBlocks) {
  const Mapping mapping = Mapped(R"(
    input x: float32[20000]
    inout y: float32[]
    map i in 0:20000 { y[] add= x[i] })",
                                 {.target = {.multiprocessors = 4},
                                  .float_mode = FloatMode::kStrict,
                                  .wants_all_remarks = true});
  EXPECT_THAT(mapping.remarks,
              Contains(AllOf(HasSubstr("blocks do not share its terms"),
                             HasSubstr("carries a dependence through y"))));
}

TEST(FuseKernelsTest, RefusesNoPlanForDividingByASymbol) {
  const Mapping mapping = Mapped(R"(
    symbol m in [1, inf] typical 30
    symbol n in [1, inf] typical 40
    input x: float32[3, m, n]
    output y: float32[3, m, n]
    output mean: float32[3, 1, 1]
    output rstd: float32[3, 1, 1]
    output flat: float32[3, m*n]
    call layer_norm(x, x[0, _0, _1] as [m, n], x[1, _0, _1] as [m, n]) -> (y, mean, rstd) {axis = 1, epsilon = 0.001}
    map r in 0:3, i in 0:m, j in 0:n { flat[r, i*n + j] = x[r, i, j] })",
                                 {.tolerance = 1e-4,
                                  .sizes = {{{"m", 1}, {"n", 7}}},
                                  .wants_all_remarks = true});
  EXPECT_THAT(mapping.remarks, Not(Contains(HasSubstr("refused"))));
  EXPECT_THAT(mapping.text, HasSubstr(" warp"));
}

// Rows of 64 sums, and something else between those and their reader.
Mapping Around(std::string_view between) {
  return Mapped(absl::StrCat(R"(
    inout x: int32[64, 300]
    inout u: int32[5000]
    inout sums: int32[64]
    output y: int32[64, 300]
    map i in 0:64, j in 0:300 { sums[i] add= x[i, j] }
    )",
                             between, R"(
    map i in 0:64, j in 0:300 { y[i, j] = sums[i] * u[j] })"));
}

TEST(FuseKernelsTest, MovesAProducerDownToItsReader) {
  EXPECT_EQ(Around("map i in 0:5000 { u[i] = u[i] * u[i] }").kernels, 2);
}

TEST(FuseKernelsTest, MovesAReaderUpToItsProducer) {
  const Mapping mapping =
      Around("map i in 0:300, j in 0:64 { x[j, i] = x[j, i] + sums[63 - j] }");
  EXPECT_EQ(mapping.kernels, 2);
  EXPECT_LT(mapping.text.find("  y["), mapping.text.find("  x["));
}

TEST(FuseKernelsTest, MovesNothingPastWhatLiesBetweenInTheDataflow) {
  EXPECT_EQ(Around("map i in 0:5000 { u[i] = sums[i % 64] }").kernels, 3);
}

TEST(FuseKernelsTest, GivesTwoSumsAndTheirReaderOneKernel) {
  EXPECT_EQ(Mapped(R"(
    input x: float32[1, 200]
    input g: float32[200, 90]
    input u: float32[200, 90]
    temporary a: float32[1, 90]
    temporary b: float32[1, 90]
    output y: float32[1, 90]
    call matmul(x, g) -> (a)
    call matmul(x, u) -> (b)
    map i in 0:90 { y[0, i] = a[0, i] * b[0, i] })",
                   {.tolerance = 1e-4})
                .kernels,
            1);
}

TEST(FuseKernelsTest, AddsAFewPartsInTheKernelOfARow) {
  EXPECT_EQ(Mapped(R"(
    input parts: float32[4, 21, 256]
    temporary x: float32[21, 256]
    output y: float32[21, 256]
    call sum(parts) -> (x) {axes = [0]}
    call softmax(x) -> (y) {axis = 1})",
                   kRounded)
                .kernels,
            1);
}

}  // namespace
}  // namespace polyloom::gpu
