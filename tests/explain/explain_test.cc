// Graphs whose fate is known. C files and the page have tests of their own.

#include "compiler/explain/explain.h"

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "compiler/compile.h"
#include "compiler/explain/text.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sdfg/io/text_parser.h"
#include "sdfg/support/testing.h"

namespace polyloom::explain {
namespace {

using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

const CompileOptions kAvx2 = {.cpu = "x86-64-v3"};
const CompileOptions kGpu = {.target = TargetKind::kCuda,
                             .gpu = "sm_80",
                             .vendor_libraries = VendorLibraries::kOff};

Sdfg Parse(std::string_view text) {
  absl::StatusOr<Sdfg> sdfg = ParseText(text);
  CHECK_OK(sdfg.status());
  return *std::move(sdfg);
}

std::string Report(std::string_view graph,
                   const CompileOptions& options = kAvx2) {
  const auto explanation = ExplainModel("model", Parse(graph), options);
  CHECK_OK(explanation.status());
  return ToText(*explanation);
}

// The lines under the title that starts so, with single spaces.
std::vector<std::string> Under(std::string_view report,
                               std::string_view title) {
  std::vector<std::string> lines;
  bool is_under = false;
  for (const std::string_view line : absl::StrSplit(report, '\n')) {
    if (!line.starts_with("  ")) {
      is_under = line.starts_with(title);
    } else if (is_under) {
      lines.push_back(
          absl::StrJoin(absl::StrSplit(line, ' ', absl::SkipEmpty()), " "));
    }
  }
  return lines;
}

constexpr std::string_view kDense = R"(
  input x: float32[96, 256]
  constant w: float32[256, 256] = random(1)
  temporary t: float32[96, 256]
  temporary u: float32[96, 256]
  temporary v: float32[96, 256]
  output y: float32[96, 256]
  call linear(x, w, _) -> (t) @("m.py", 1, "fc")
  map i in 0:96, j in 0:256 @("m.py", 2, "scale") { u[i, j] = t[i, j] * 2.0 }
  map i in 0:96, j in 0:256 @("m.py", 3, "relu") { v[i, j] = max(u[i, j], 0.0) }
  call linear(v, w, _) -> (y) @("m.py", 4, "head")
)";

TEST(ExplainTest, FollowsAnEpilogueIntoItsProduct) {
  const std::string report = Report(kDense);
  EXPECT_THAT(report, HasSubstr("fc at m.py:1: linear -> float32[96, 256]\n"));
  EXPECT_THAT(Under(report, "fc "),
              ElementsAre("fused shares a loop with relu",
                          ContainsRegex(
                              "^tiled [0-9]+x[0-9]+ results stay in registers"),
                          "vectorized 8 lanes", ContainsRegex("^parallel ")));
  EXPECT_THAT(Under(report, "scale "),
              ElementsAre("fused computed inside relu"));
  EXPECT_THAT(
      Under(report, "relu "),
      ElementsAre("fused does the work of scale", "fused shares a loop with fc",
                  HasSubstr("not fused its result is stored for head"),
                  ContainsRegex("^tiled it works on .* in registers"),
                  "vectorized 8 lanes", ContainsRegex("^parallel ")));
}

TEST(ExplainTest, FindsMergedProjectionsInTheFirst) {
  const std::string report = Report(R"(
    input x: float32[32, 16]
    constant a: float32[16, 16] = random(1)
    constant b: float32[16, 16] = random(2)
    temporary q: float32[32, 16]
    temporary k: float32[32, 16]
    temporary log_sum: float32[32]
    output y: float32[32, 16]
    call linear(x, a, _) -> (q) @("m.py", 1, "query")
    call linear(x, b, _) -> (k) @("m.py", 2, "key")
    call attention(q, k, x) -> (y, log_sum) @("m.py", 3, "attend"))");
  EXPECT_THAT(Under(report, "key "),
              ElementsAre("fused computed inside query"));
}

TEST(ExplainTest, ClaimsNothingWithoutOptimization) {
  CompileOptions options = kAvx2;
  options.optimize = false;
  const std::string report = Report(kDense, options);
  for (const std::string_view site : {"fc ", "scale ", "relu ", "head "}) {
    EXPECT_THAT(Under(report, site), ::testing::Each(ContainsRegex("^not ")));
    EXPECT_THAT(Under(report, site),
                Contains("not parallel optimization is off"));
  }
}

TEST(ExplainTest, DescribesKernelsOfAGpu) {
  const std::vector<std::string> lines = Under(Report(kDense, kGpu), "fc ");
  EXPECT_THAT(lines, Contains(ContainsRegex("^tiled .* with shared memory")));
  EXPECT_THAT(lines, Contains(ContainsRegex("^parallel .* blocks of .* thr")));
  EXPECT_THAT(lines, Contains("fused shares a kernel with relu"));
}

TEST(ExplainTest, NamesTheVendorsLibrary) {
  CompileOptions options = kGpu;
  options.vendor_libraries = VendorLibraries::kOn;
  EXPECT_THAT(Under(Report(R"(
    input a: float32[2048, 2048]
    input b: float32[2048, 2048]
    output c: float32[2048, 2048]
    call linear(a, b, _) -> (c) @("m.py", 1, "fc")
  )",
                           options),
                    "fc "),
              Contains(HasSubstr("runs in cuBLASLt")));
}

constexpr std::string_view kNormalized = R"(
  input x: float32[1, 8, 12, 12]
  constant w: float32[16, 8, 3, 3] = random(1)
  constant mean: float32[16] = random(2)
  constant variance: float32[16] = {1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0, 2.0}
  temporary t: float32[1, 16, 10, 10]
  output y: float32[1, 16, 10, 10]
  call convolution(x, w, _) -> (t) @("m.py", 1, "conv")
  call batch_norm(t, mean, variance, _, _) -> (y) {axis = 1, epsilon = 0.001} @("m.py", 2, "norm")
)";

TEST(ExplainTest, SeesWhetherABatchNormIsInTheWeights) {
  EXPECT_THAT(Under(Report(kNormalized), "norm "),
              Contains("fused folded into the weights of conv"));
  CompileOptions strict = kAvx2;
  strict.float_mode = FloatMode::kStrict;
  EXPECT_THAT(Report(kNormalized, strict), Not(HasSubstr("weights")));
}

TEST(ExplainTest, TellsFoldedFromDeadFromBypassed) {
  const std::string report = Report(R"(
    input x: float32[64]
    constant w: float32[64] = random(1)
    temporary a: float32[64]
    temporary b: float32[64]
    temporary c: float32[64]
    temporary d: float32[64]
    output y: float32[64]
    map i in 0:64 @("m.py", 1, "square") { a[i] = w[i] * w[i] }
    map i in 0:64 @("m.py", 2, "root") { b[i] = sqrt(a[i]) }
    map i in 0:64 @("m.py", 3, "unused") { c[i] = x[i] + 1.0 }
    map i in 0:64 @("m.py", 4, "clone") { d[i] = x[i] }
    map i in 0:64 @("m.py", 5, "sum") { y[i] = d[i] + b[i] }
  )");
  EXPECT_THAT(Under(report, "square "),
              ElementsAre("note computed at compile time"));
  EXPECT_THAT(Under(report, "root "),
              ElementsAre("note computed at compile time"));
  EXPECT_THAT(Under(report, "unused "),
              ElementsAre("note removed, as no result depends on it"));
  EXPECT_THAT(Under(report, "clone "),
              ElementsAre("fused a copy that is not made: it is part of sum"));
  EXPECT_THAT(Under(report, "sum "),
              Contains("not parallel too little work for threads"));
}

TEST(ExplainTest, BlamesStrictnessOnlyWhereItIsTheCause) {
  constexpr std::string_view kSums = R"(
    input x: float32[1000000]
    input n: int32[1000000]
    inout s: float32[]
    inout t: int32[]
    map i in 0:1000000 @("m.py", 1, "floats") { s[] add= x[i] }
    map i in 0:1000000 @("m.py", 2, "integers") { t[] add= n[i] }
  )";
  CompileOptions strict = kAvx2;
  strict.float_mode = FloatMode::kStrict;
  const std::string report = Report(kSums, strict);
  EXPECT_THAT(Under(report, "floats "),
              Contains("not vectorized strict floating point prevents it; with "
                       "--fp relaxed: "
                       "8 lanes"));
  EXPECT_THAT(Under(report, "integers "), Contains("vectorized 8 lanes"));
  EXPECT_THAT(Report(kSums), Not(HasSubstr("strict")));
}

TEST(ExplainTest, GroupsOnlyLayersThatAreAlike) {
  std::string containers;
  std::string nodes;
  for (const int i : {0, 1, 2, 3, 4}) {
    const int size = i == 3 ? 32 : 64;
    absl::SubstituteAndAppend(
        &containers, "input x$0: float32[$1]\noutput y$0: float32[$1]\n", i,
        size);
    absl::SubstituteAndAppend(
        &nodes,
        "map i in 0:$1 @(\"m.py\", 7, \"layer.$0.act\") { y$0[i] = -x$0[i] }\n",
        i, size);
  }
  const std::string report = Report(containers + nodes);
  EXPECT_THAT(report, HasSubstr("\nlayer.{0-2,4}.act (4 alike) at m.py:7: "));
  EXPECT_THAT(report, HasSubstr("\nlayer.3.act at m.py:7: neg -> float32[32]"));
}

TEST(ExplainTest, NamesAGraphWithoutLocationsByItsResults) {
  const std::string report = Report(R"(
    inout "a\nb\x1b": float64[500]
    loop i in 1:500 { "a\nb\x1b"[i] = "a\nb\x1b"[i - 1] * 0.5:float64 }
  )");
  EXPECT_THAT(
      Under(report, R"(a\x0ab\x1b: )"),
      Contains(R"(not parallel a\x0ab\x1b[i - 1] reads an element that )"
               R"(a\x0ab\x1b[i] wrote in an earlier iteration of i)"));
}

constexpr std::string_view kNotAffine = R"(
  inout a: float64[64, 4096]
  loop i in 0:64 @("square.c", 7, "") {
    loop j in 0:i*i @("square.c", 8, "") { a[i, j] = 1.0:float64 }
  }
)";

std::vector<std::string> Remarks(std::string_view graph,
                                 CompileOptions options) {
  std::vector<std::string> remarks;
  options.remark = [&](const Remark& remark) {
    remarks.push_back(remark.ToString());
  };
  EXPECT_OK(Optimize(Parse(graph), options));
  return remarks;
}

TEST(RemarksTest, SayWhatIsNotFullyOptimized) {
  EXPECT_THAT(Remarks(kNotAffine, kAvx2),
              ElementsAre("square.c:7: not fully optimized: the bounds of loop "
                          "j are not affine"));
  EXPECT_THAT(Remarks(kDense, kAvx2), ElementsAre());
  EXPECT_THAT(Remarks(R"(
    inout x: float64[5000]
    loop i in 1:5000 @("scan.c", 3, "") { x[i] = x[i - 1] * 0.5:float64 }
  )",
                      kGpu),
              ElementsAre(HasSubstr("scan.c:3: not fully optimized: it runs in "
                                    "one thread of the GPU")));
}

TEST(RemarksTest, BecomeTheReasonsOfTheStatementsInside) {
  EXPECT_THAT(Under(Report(kNotAffine), "square.c:8"),
              ElementsAre("left as it is the optimizer gave up: the bounds of "
                          "loop j are not affine"));
}

TEST(RemarksTest, FollowTheCopiesOfAKernel) {
  const std::string report = Report(R"(
    input x: float32[512, 256]
    temporary t: float32[512, 256]
    output y: float32[512, 256]
    call softmax(x) -> (t) {axis = 1} @("m.py", 1, "first")
    call softmax(t) -> (y) {axis = 1} @("m.py", 2, "second"))");
  for (const std::string_view site : {"first ", "second "}) {
    EXPECT_THAT(Under(report, site), Contains("vectorized 8 lanes")) << report;
  }
}

TEST(ExplainTest, FollowsEachScalarOnceHoweverManyReadIt) {
  constexpr int kScalars = 48;
  std::string containers;
  std::string statements;
  for (int k = 0; k < kScalars; ++k) {
    containers += absl::Substitute("temporary t$0: float32[]\n", k);
    statements += absl::Substitute(
        "t$0[] = $1 @(\"f.c\", $2, \"\")\n", k,
        k < 2 ? "x[i]" : absl::Substitute("t$0[] * t$1[]", k - 1, k - 2),
        k + 1);
  }
  const std::string report = Report(absl::Substitute(
      R"(
    input x: float32[1000]
    output y: float32[1000]
    $0
    loop i in 0:1000 {
      $1
      y[i] = t$2[] @("f.c", 99, "")
    })",
      containers, statements, kScalars - 1));
  EXPECT_THAT(Under(report, "f.c:3:"),
              ElementsAre("fused computed inside line 99"));
}

}  // namespace
}  // namespace polyloom::explain
