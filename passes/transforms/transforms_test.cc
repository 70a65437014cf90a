#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "passes/testing.h"
#include "passes/transforms/expand_math.h"
#include "passes/transforms/reindex.h"
#include "passes/transforms/staging.h"

namespace polyloom {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

TEST(SplitAtDivisions, MakesAReshapeLinear) {
  EXPECT_THAT(After(SplitAtDivisions, R"(
    input x: float32[2, 3, 4]
    output y: float32[24]
    map i in 0:24 { y[i] = x[i // 12, (i // 4) % 3, i % 4] })"),
              HasSubstr("y[12*i0 + 4*i1 + i2] = x[i0, i1, i2]"));
}

TEST(CoalesceContiguous, StopsAtABroadcast) {
  const auto coalesce = [](Sdfg& sdfg) {
    Nest nest = *AsNest(sdfg.body[0]);
    Dimensions loops = nest.dimensions;
    CoalesceContiguous(sdfg, nest, loops);
    sdfg.body[0] = ToNode(sdfg, nest);
  };
  EXPECT_THAT(After(coalesce, R"(
    input x: float32[2, 3, 4]
    input s: float32[2]
    output y: float32[2, 3, 4]
    map c in 0:2, h in 0:3, w in 0:4 { y[c, h, w] = x[c, h, w] * s[c] })"),
              HasSubstr("map i0 in 0:2, i1 in 0:12 {"));
}

constexpr char kMatrixVector[] = R"(
    input a: int32[5, 7]
    input x: int32[7]
    inout y: int32[5]
    map i in 0:5, k in 0:7 { y[i] add= a[i, k] * x[k] })";

TEST(PackOperand, CopiesIntoPanels) {
  const auto pack = [](Sdfg& sdfg) {
    Nest nest = *AsNest(sdfg.body[0]);
    const Dimension i = nest.dimensions[0];
    const Dimension k = nest.dimensions[1];
    const Nest copy =
        PackOperand(sdfg, nest, nest.Reads()[0],
                    {TileNumber(i, 2), {k.iterator, k.end}, PlaceInTile(i, 2)});
    sdfg.body = {ToNode(sdfg, copy), ToNode(sdfg, nest)};
  };
  EXPECT_THAT(After(pack, kMatrixVector),
              HasSubstr("a_packed: int32[3, 7, 2]"));
}

TEST(SplitReduction, MergesPartialResults) {
  const auto split = [](Sdfg& sdfg) {
    Nest nest = *AsNest(sdfg.body[0]);
    const auto [clear, merge] = SplitReduction(
        sdfg, nest, CoordinatesOf(nest.Kept()), {MakeDimension("part", 4)},
        {Mod(nest.dimensions[1].iterator, 4)});
    sdfg.body = {ToNode(sdfg, clear), ToNode(sdfg, nest), ToNode(sdfg, merge)};
  };
  EXPECT_THAT(After(split, kMatrixVector),
              HasSubstr("y_part[i0, i1 % 4] add="));
}

std::vector<float> ExpandedExp(const std::vector<float>& x) {
  Sdfg sdfg = Parse(R"(
    symbol n in [1, inf]
    input x: float32[n]
    output y: float32[n]
    map i in 0:n { y[i] = exp(x[i]) })");
  ExpandMath(sdfg);
  EXPECT_THAT(ToText(sdfg), Not(HasSubstr("exp(")));
  Array input = Array::Of<float>({std::ssize(x)}, x);
  const Array y = Interpret(sdfg, {&input, 1}).value()[0];
  return {y.elements<float>().begin(), y.elements<float>().end()};
}

TEST(ExpandMath, ExpIsWithinTwoUnitsInTheLastPlace) {
  std::vector<float> x;
  for (uint64_t bits = 0; bits >> 32 == 0; bits += 9973) {
    const auto value = std::bit_cast<float>(static_cast<uint32_t>(bits));
    if (!std::isnan(value)) x.push_back(value);
  }
  const std::vector<float> y = ExpandedExp(x);
  for (size_t i = 0; i < x.size(); ++i) {
    const auto exact = static_cast<float>(std::exp(double{x[i]}));
    ASSERT_LE(
        std::abs(std::bit_cast<int32_t>(y[i]) - std::bit_cast<int32_t>(exact)),
        2)
        << x[i];
  }
}

TEST(ExpandMath, ExpIsExactOnSpecialValues) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  EXPECT_THAT(ExpandedExp({-kInfinity, -0.0F, 0, kInfinity, NAN}),
              testing::ElementsAre(0, 1, 1, kInfinity, testing::IsNan()));
}

}  // namespace
}  // namespace polyloom
