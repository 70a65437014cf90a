#include "passes/gpu/tile_products.h"

#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "passes/gpu/product_tile.h"
#include "tests/gpu_mapping/testing.h"

namespace polyloom::gpu {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr char kStaged[] = "_stage: ";

std::string Matmul(std::string_view dtype, std::string_view a,
                   std::string_view b, std::string_view c) {
  return absl::StrCat("input a: ", dtype, a, "\ninput b: ", dtype, b,
                      "\noutput c: ", dtype, c, "\ncall matmul(a, b) -> (c)");
}

TEST(ProductTileTest, ReusesMostWhereBlocksArePlenty) {
  const auto [plain, others] = RankProductTiles(
      {1, 4096, 4096, 4096, 4, DType::kBfloat16, true, true}, GpuTarget());
  EXPECT_EQ(plain.ToString(), "fma 128x128x8 on 8 warps, 2 slots");
  EXPECT_EQ(others.front().ToString(),
            "wgmma 128x256x64 on 8 warps, 4 slots by TMA");
  EXPECT_EQ(others.back().block.instruction->name, "mma.sync");
}

TEST(ProductTileTest, DividesTheTermsOfFewResults) {
  const ProductTile tile =
      RankProductTiles(
          {.rows = 49, .columns = 512, .depth = 4608, .may_split = true},
          GpuTarget())
          .plain;
  EXPECT_GE(tile.parts * 512 / tile.columns * CeilQuotient(49, tile.rows), 100);
}

TEST(TileProductsTest, NeedsOneBarrierAStep) {
  const Mapping mapping =
      Mapped(Matmul("float32", "[128, 24]", "[24, 128]", "[128, 128]"));
  EXPECT_EQ(mapping.kernels, 1);
  EXPECT_EQ(mapping.barriers, 1);
  EXPECT_THAT(mapping.text, AllOf(HasSubstr("[2, 8, 132] shared"),
                                  HasSubstr("[256, 8, 8] per_thread")));
}

TEST(TileProductsTest, UsesTensorCoresWhereTheGpuHasThem) {
  const std::string product = R"(
    input a: float16[19, 40]
    input b: float16[40, 23]
    output c: float32[19, 23]
    call matmul(a, b) -> (c) {wide = 1})";
  EXPECT_THAT(Mapped(product).text, HasSubstr("matrix"));
  EXPECT_THAT(Mapped(product, {.target = GpuTarget::ForSm(75)}).text,
              AllOf(HasSubstr(kStaged), Not(HasSubstr("matrix"))));
}

TEST(TileProductsTest, TakesEveryShapeAndType) {
  for (const char* dtype : {"float32", "float64", "int8"}) {
    for (const auto& [m, n] : {std::pair(9, 61), {61, 9}, {30, 31}, {60, 29}}) {
      EXPECT_THAT(Mapped(Matmul(dtype, absl::StrCat("[2, ", m, ", 19]"),
                                absl::StrCat("[2, 19, ", n, "]"),
                                absl::StrCat("[2, ", m, ", ", n, "]")))
                      .text,
                  HasSubstr(kStaged));
    }
  }
}

TEST(TileProductsTest, TakesSymbolicAndEmptySizes) {
  Mapped(absl::StrCat(R"(
    symbol m in [0, inf] typical 20
    symbol n in [0, inf] typical 40
    symbol k in [0, inf] typical 33
    )",
                      Matmul("float32", "[m, k]", "[k, n]", "[m, n]")),
         {.sizes = {{{"m", 0}}, {{"k", 0}}, {{"m", 70}, {"k", 1}}}});
}

constexpr char kLayers[] = R"(
    input x: float32[1, 3, 7, 7]
    constant w: float32[16, 3, 3, 3] = random(1)
    constant v: float32[32, 16, 3, 3] = random(2)
    constant bias: float32[16] = random(3)
    temporary t: float32[1, 16, 7, 7]
    output y: float32[1, 32, 4, 4]
    call convolution(x, w, bias) -> (t) {padding = [1, 1, 1, 1]}
    call convolution(t, v, _) -> (y) {padding = [1, 1, 1, 1], stride = [2, 2]})";

TEST(TileProductsTest, ConvolvesWithPackedWeightsAndEpilogues) {
  const Mapping mapping = Mapped(kLayers, {.tolerance = 1e-5});
  EXPECT_THAT(mapping.text, HasSubstr("constant v_packed"));
  EXPECT_EQ(Mapped(kLayers, {.float_mode = FloatMode::kStrict}).kernels, 2);
}

TEST(TileProductsTest, DividesTermsUnlessStrict) {
  const std::string graph =
      Matmul("float32", "[10, 333]", "[333, 20]", "[10, 20]");
  EXPECT_EQ(Mapped(graph, {.target = {}, .tolerance = 1e-5}).kernels, 2);
  EXPECT_EQ(
      Mapped(graph, {.target = {}, .float_mode = FloatMode::kStrict}).kernels,
      1);
}

TEST(TileProductsTest, DividesTheTermsOfALongProductAtRunTime) {
  const std::string graph =
      absl::StrCat("symbol k in [0, inf] typical 8\n",
                   Matmul("float32", "[16, k]", "[k, 16]", "[16, 16]"));
  EXPECT_THAT(Mapped(graph).text,
              AllOf(HasSubstr(kStaged), HasSubstr("if holds(k - 8193 >= 0)"),
                    HasSubstr("_part: float32[16, 16, ")));
}

TEST(TileProductsTest, TakesOtherSemiringsAndScaledTerms) {
  for (const char* update :
       {"min= a[i, k] + a[k, j]", "add= s[] * (a[i, k] * a[j, k])",
        "add= (a[i, k] + s[]) * (a[j, k] - a[j, 0])"}) {
    const std::string graph = absl::StrCat(R"(
      input a: int32[203, 203]
      input s: int32[]
      inout c: int32[20, 20]
      map i in 0:20, j in 0:20, k in 0:203 {
        c[i, j] )",
                                           update, "\n}");
    EXPECT_THAT(Mapped(graph).text, HasSubstr(kStaged));
    EXPECT_THAT(Mapped(graph, {.target = {}}).text, HasSubstr("c_part"));
  }
}

TEST(TileProductsTest, NeverMultipliesOutsideATriangle) {
  // The temporary is NaN above its diagonal.
  EXPECT_THAT(Mapped(R"(
    input a: float32[70, 70]
    temporary lower: float32[70, 70]
    inout c: float32[70, 70]
    map i in 0:70, k in 0:i + 1 {
      lower[i, k] = a[k, i]
    }
    map i in 0:70, j in 0:i + 1, k in 0:i + 1 {
      c[i, j] add= lower[i, k] * a[k, j]
    })")
                  .text,
              HasSubstr(kStaged));
}

TEST(TileProductsTest, KeepsTheSignOfZeroPastTheLastTerm) {
  Mapped(R"(
    input a: float32[16, 9]
    temporary zeros: float32[16, 9]
    temporary c: float32[16, 16]
    output y: float32[16, 16]
    map i in 0:16, k in 0:9 {
      zeros[i, k] = abs(a[i, k]) * 0.0
    }
    map i in 0:16, j in 0:16 {
      c[i, j] = -0.0
    }
    map i in 0:16, j in 0:16, k in 0:9 {
      c[i, j] add= zeros[i, k] * -abs(a[j, k])
    }
    map i in 0:16, j in 0:16 {
      y[i, j] = 1.0 / c[i, j]
    })");
}

TEST(TileProductsTest, LeavesAMatrixTimesAVectorToTheRowReductions) {
  EXPECT_THAT(Mapped(Matmul("int32", "[40, 300]", "[300]", "[40]")).text,
              AllOf(Not(HasSubstr(kStaged)), HasSubstr(" warp")));
}

}  // namespace
}  // namespace polyloom::gpu
