#include "passes/gpu/vendor_calls.h"

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "passes/testing.h"

namespace polyloom::gpu {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const VendorOptions kEverything = {
    .may_use = [](VendorLibrary) { return true; }, .least_work = 1};

std::string Expanded(std::string_view text,
                     const VendorOptions& vendor = kEverything,
                     const Options& options = {}) {
  return After(
      [&](Sdfg& sdfg) {
        return ExpandForVendorLibraries(sdfg, vendor, options);
      },
      text,
      /*tolerance=*/1e-5);
}

constexpr std::string_view kProduct = R"(
  symbol n in [0, 64] typical 2
  input a: float32[n, 16, 17]
  input b: float32[18, 17]
  temporary t: float32[n, 16, 18]
  output c: float32[n, 16, 18]
  call matmul(a, b[_1, _0] as [17, 18]) -> (t)
  call softmax(t) -> (c) {axis = 2}
)";

TEST(VendorCallsTest, ReadsABatchAsRowsAndATransposeWhereItLies) {
  const std::string text = Expanded(kProduct);
  EXPECT_THAT(text, HasSubstr("call matmul(a["));
  EXPECT_THAT(text, HasSubstr("as [1, 16*n, 17], b["));
  EXPECT_THAT(text, Not(HasSubstr("call softmax")));
}

TEST(VendorCallsTest, ExpandsWhatIsSmallOrHasNoLibrary) {
  EXPECT_THAT(Expanded(kProduct, {.may_use = kEverything.may_use}),
              Not(HasSubstr("call")));
  EXPECT_THAT(Expanded(kProduct, {.least_work = 1}), Not(HasSubstr("call")));
}

TEST(VendorCallsTest, AChooserOverrulesTheSizeEitherWay) {
  std::vector<std::string> offered;
  const Options takes_second = {.chooser = [&](const Decision& decision) {
    EXPECT_EQ(decision.kind, "library");
    offered = decision.candidates;
    return offered[1];
  }};
  EXPECT_THAT(Expanded(kProduct, kEverything, takes_second),
              Not(HasSubstr("call")));
  EXPECT_THAT(offered, ElementsAre("cuBLASLt", "own"));
  EXPECT_THAT(
      Expanded(kProduct, {.may_use = kEverything.may_use}, takes_second),
      HasSubstr("call matmul"));
  EXPECT_THAT(offered, ElementsAre("own", "cuBLASLt"));

  offered.clear();
  EXPECT_THAT(Expanded(kProduct, {}, takes_second), Not(HasSubstr("call")));
  EXPECT_THAT(offered, ElementsAre());
}

TEST(VendorCallsTest, TakesSmallerProductsOfHalvesWhereOnlyItHasTensorCores) {
  constexpr std::string_view kHalves = R"(
    input a: float16[16, 16]
    output c: float16[16, 16]
    call matmul(a, a) -> (c)
  )";
  const VendorOptions vendor = {.may_use = kEverything.may_use,
                                .least_work = 1 << 14};
  EXPECT_THAT(Expanded(kHalves, vendor, {.target = GpuTarget::ForSm(75)}),
              HasSubstr("call matmul"));
  EXPECT_THAT(Expanded(kHalves, vendor), Not(HasSubstr("call")));
}

TEST(VendorCallsTest, CopiesAnOperandWithNoContiguousLines) {
  const std::string text = Expanded(R"(
    input a: float32[2, 1, 16, 32]
    input b: float32[3, 16, 16]
    output c: float32[2, 3, 16, 16]
    call matmul(a[_0, 0, _2, 2*_3] as [2, 1, 16, 16], b) -> (c)
  )");
  EXPECT_THAT(text, HasSubstr("call matmul("));
  EXPECT_THAT(text, Not(HasSubstr("call matmul(a")));
}

TEST(VendorCallsTest, MayOverwriteAnOperand) {
  EXPECT_THAT(Expanded(R"(
    inout a: float64[16, 16]
    call matmul(a, a) -> (a)
  )"),
              HasSubstr("call matmul("));
}

TEST(VendorCallsTest, AddsTheBiasOfAConvolutionApart) {
  EXPECT_THAT(Expanded(R"(
    input x: float32[2, 4, 5, 5]
    input w: float32[32, 2, 3, 3]
    input b: float32[32]
    output y: float32[2, 32, 5, 5]
    call convolution(x, w, b) -> (y) {groups = 2, padding = [1, 1, 1, 1]}
  )"),
              HasSubstr("call convolution(x, w) "));
}

TEST(VendorCallsTest, TakesHalvesAndTheBiasAndStoresTheResultItself) {
  const std::string text = Expanded(R"(
    input x: bfloat16[2, 8, 16]
    input w: bfloat16[24, 16]
    input b: bfloat16[24]
    temporary wide_x: float32[16, 16]
    temporary wide_w: float32[16, 24]
    temporary t: float32[16, 24]
    output y: bfloat16[2, 8, 24]
    map i in 0:16, k in 0:16 { wide_x[i, k] = float32(x[i // 8, i % 8, k]) }
    map k in 0:16, j in 0:24 { wide_w[k, j] = float32(w[j, k]) }
    call matmul(wide_x, wide_w) -> (t)
    map n in 0:2, i in 0:8, j in 0:24 {
      y[n, i, j] = bfloat16(t[8*n + i, j] + float32(b[j]))
    }
  )");
  EXPECT_THAT(text, HasSubstr("call fused_linear(x["));
  EXPECT_THAT(text, HasSubstr(", w, b, _) -> (y["));
  EXPECT_THAT(text, Not(HasSubstr("map")));
}

constexpr std::string_view kResidualAndRelu = R"(
  input x: float32[16, 16]
  input w: float32[24, 16]
  input b: float32[24]
  input r: float32[2, 8, 24]
  temporary t: float32[16, 24]
  temporary s: float32[2, 8, 24]
  output y: float32[2, 8, 24]
  call linear(x, w, b) -> (t)
  map n in 0:2, i in 0:8, j in 0:24 { s[n, i, j] = r[n, i, j] + t[8*n + i, j] }
  map n in 0:2, i in 0:8, j in 0:24 { y[n, i, j] = max(s[n, i, j], 0.0) }
)";

const VendorOptions kWithRelu = {
    .may_use = kEverything.may_use, .least_work = 1, .applies_relu = true};

TEST(VendorCallsTest, AddsAResidualAndAppliesAReluOnlyOnRequest) {
  EXPECT_THAT(
      Expanded(kResidualAndRelu),
      AllOf(HasSubstr("fused_linear(x, w, b, r["), HasSubstr("max(s[")));
  EXPECT_THAT(Expanded(kResidualAndRelu, kWithRelu),
              AllOf(HasSubstr("relu"), Not(HasSubstr("map"))));
}

TEST(VendorCallsTest, LeavesAnotherClampAndASumThatIsReadAgain) {
  for (const auto& change :
       {std::pair("0.0)", "1.0)"), std::pair("temporary s", "output s")}) {
    EXPECT_THAT(
        Expanded(absl::StrReplaceAll(kResidualAndRelu, {change}), kWithRelu),
        AllOf(HasSubstr(") -> (s["), Not(HasSubstr("relu"))));
  }
}

TEST(VendorCallsTest, LeavesAResidualThatLiesAnotherWay) {
  EXPECT_THAT(Expanded(R"(
    input a: float32[16, 16]
    temporary t: float32[16, 16]
    output y: float32[16, 16]
    call matmul(a, a) -> (t)
    map i in 0:16, j in 0:16 { y[i, j] = t[i, j] + a[j, i] }
  )"),
              HasSubstr("call matmul("));
}

TEST(VendorCallsTest, PutsTheChannelsLastForTf32) {
  VendorOptions options = kEverything;
  options.tf32_convolutions = true;
  const std::string text = Expanded(R"(
    input x: float32[2, 16, 5, 5]
    input w: float32[16, 16, 3, 3]
    temporary t: float32[2, 16, 5, 5]
    output y: float32[2, 16, 3, 3]
    call convolution(x, w) -> (t) {padding = [1, 1, 1, 1]}
    call convolution(t, w) -> (y)
  )",
                                    options);
  EXPECT_THAT(text, HasSubstr(") -> (t) {"));
  EXPECT_THAT(text, HasSubstr("call convolution(t, "));
  EXPECT_THAT(text, HasSubstr("t: float32[2, 16, 5, 5] order(0, 2, 3, 1)"));
}

TEST(VendorCallsTest, ExpandsWhatNoLibraryComputes) {
  EXPECT_THAT(Expanded(R"(
    input x: float32[2, 4, 5, 5]
    input w: float32[16, 4, 3, 3]
    input a: int32[16, 16]
    output y: float32[2, 16, 4, 4]
    output c: int32[16, 16]
    call convolution(x, w) -> (y) {padding = [0, 0, 1, 1]}
    call matmul(a, a) -> (c)
  )"),
              Not(HasSubstr("call")));
}

}  // namespace
}  // namespace polyloom::gpu
