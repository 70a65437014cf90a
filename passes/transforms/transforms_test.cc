#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "passes/testing.h"
#include "passes/transforms/expand_math.h"
#include "passes/transforms/reindex.h"
#include "passes/transforms/scalarize.h"
#include "passes/transforms/staging.h"

namespace polyloom {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(SplitAtDivisions, MakesAReshapeLinear) {
  EXPECT_THAT(After(SplitAtDivisions, R"(
    input x: float32[2, 3, 4]
    output y: float32[24]
    map i in 0:24 { y[i] = x[i // 12, (i // 4) % 3, i % 4] })"),
              HasSubstr("y[12*i0 + 4*i1 + i2] = x[i0, i1, i2]"));
}

TEST(SplitAtDivisions, ReshapesTheResultOfAReduction) {
  const std::string text = After(SplitAtDivisions, R"(
    input x: float32[2, 3, 4]
    temporary sum: float32[6]
    output y: float32[6]
    map i in 0:6 { sum[i] = 0.0 }
    map i in 0:6, k in 0:4 { sum[i] add= x[i // 3, i % 3, k] }
    map i in 0:6 { y[i] = sum[i] })");
  EXPECT_THAT(text, HasSubstr("sum[i0, i1] add= x[i0, i1, i2]"));
  EXPECT_THAT(text, HasSubstr("y[3*i0 + i1] = sum[i0, i1]"));
}

TEST(SplitAtDivisions, KeepsTheShapeOfAnOutput) {
  EXPECT_THAT(After(SplitAtDivisions, R"(
    input x: float32[2, 3, 4]
    inout y: float32[6]
    map i in 0:6, k in 0:4 { y[i] add= x[i // 3, i % 3, k] })"),
              HasSubstr("y[i] add= x[i // 3, i % 3, k]"));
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

// Of one operand, or of two.
std::vector<float> Expanded(std::string_view function,
                            const std::vector<float>& x,
                            const std::vector<float>& second = {}) {
  Sdfg sdfg = Parse(
      absl::StrCat(R"(
    symbol n in [1, inf]
    input x: float32[n]
    input s: float32[n]
    output y: float32[n]
    map i in 0:n { y[i] = )",
                   function, second.empty() ? "(x[i]) }" : "(x[i], s[i]) }"));
  ExpandMath(sdfg);
  EXPECT_THAT(ToText(sdfg), Not(HasSubstr(absl::StrCat(function, "("))));
  Array inputs[] = {
      Array::Of<float>({std::ssize(x)}, x),
      Array::Of<float>({std::ssize(x)}, second.empty() ? x : second)};
  const Array y = Interpret(sdfg, inputs).value()[0];
  return {y.elements<float>().begin(), y.elements<float>().end()};
}

// All NaNs are alike, and far from any number.
int64_t UnitsApart(float actual, double exact) {
  const auto wanted = static_cast<float>(exact);
  if (std::isnan(actual) || std::isnan(wanted)) {
    return std::isnan(actual) == std::isnan(wanted) ? 0 : 1 << 30;
  }
  return std::abs(int64_t{std::bit_cast<int32_t>(actual)} -
                  std::bit_cast<int32_t>(wanted));
}

void ExpectWithin(int64_t units, std::string_view function,
                  double (*exact)(double)) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  std::vector<float> x = {-kInfinity, -0.0F, 0, kInfinity, NAN};
  const size_t special = x.size();
  for (uint64_t bits = 0; bits >> 32 == 0; bits += 9973) {
    x.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  const std::vector<float> y = Expanded(function, x);
  for (size_t i = 0; i < x.size(); ++i) {
    ASSERT_LE(UnitsApart(y[i], exact(x[i])), i < special ? 0 : units)
        << function << " " << x[i];
  }
}

TEST(ExpandMath, Exp) { ExpectWithin(2, "exp", std::exp); }
TEST(ExpandMath, Log) { ExpectWithin(2, "log", std::log); }
TEST(ExpandMath, Log1p) { ExpectWithin(4, "log1p", std::log1p); }
TEST(ExpandMath, Erf) { ExpectWithin(8, "erf", std::erf); }

TEST(ExpandMath, ErfKeepsTheTailOfGelu) {
  std::vector<float> x;
  for (int i = 0; i < 2000; ++i)
    x.push_back(-2.5F - static_cast<float>(i) / 1600);
  const std::vector<float> y = Expanded("erf", x);
  for (size_t i = 0; i < x.size(); ++i) {
    ASSERT_NEAR(y[i], std::erf(double{x[i]}), 0x1p-24) << x[i];
  }
}

TEST(ExpandMath, Tanh) { ExpectWithin(8, "tanh", std::tanh); }

TEST(ExpandMath, ThroughFloat64) {
  ExpectWithin(1, "exp2", std::exp2);
  ExpectWithin(1, "expm1", std::expm1);
  ExpectWithin(1, "log2", std::log2);
  ExpectWithin(1, "log10", std::log10);
  ExpectWithin(1, "sinh", std::sinh);
  ExpectWithin(1, "cosh", std::cosh);
  ExpectWithin(1, "asinh", std::asinh);
  ExpectWithin(1, "acosh", std::acosh);
  ExpectWithin(1, "atanh", std::atanh);
  ExpectWithin(1, "erfc", std::erfc);
  EXPECT_THAT(Expanded("log10", {1, 10, 1e3, 1e10}), ElementsAre(0, 1, 3, 10));
  EXPECT_THAT(Expanded("log2", {0x1p-149, 8, 0x1p127}),
              ElementsAre(-149, 3, 127));
}

TEST(ExpandMath, Trigonometry) {
  ExpectWithin(2, "sin", std::sin);
  ExpectWithin(2, "cos", std::cos);
  ExpectWithin(4, "tan", std::tan);
  ExpectWithin(4, "asin", std::asin);
  ExpectWithin(4, "acos", std::acos);
  ExpectWithin(2, "atan", std::atan);
  // No float32 lies closer to a multiple of pi / 2.
  const float closest = 0x1.f37c8ap95;
  EXPECT_FLOAT_EQ(Expanded("cos", {closest})[0], std::cos(closest));
}

void ExpectWithin(int64_t units, std::string_view function,
                  double (*exact)(double, double)) {
  std::vector<float> values = {NAN};
  for (const float size :
       {0.0F, 0x1p-149F, 1e-30F, 0.5F, 0.9999F, 1.0F, 1.0001F, 2.0F, 2.5F, 3.0F,
        10.0F, 8388609.0F, 1e30F, INFINITY}) {
    values.insert(values.end(), {size, -size});
  }
  for (int i = 1; i < 150; ++i)
    values.push_back(std::tan(static_cast<float>(i)) * 3);
  std::vector<float> x;
  std::vector<float> y;
  for (const float value : values) {
    x.insert(x.end(), values.size(), value);
    y.insert(y.end(), values.begin(), values.end());
  }
  const std::vector<float> z = Expanded(function, x, y);
  for (size_t i = 0; i < x.size(); ++i) {
    ASSERT_LE(UnitsApart(z[i], exact(x[i], y[i])), units)
        << x[i] << ", " << y[i];
  }
}

TEST(ExpandMath, OfTwoOperands) {
  ExpectWithin(1, "pow", std::pow);
  ExpectWithin(1, "hypot", std::hypot);
  ExpectWithin(2, "atan2", std::atan2);
  EXPECT_THAT(Expanded("pow", {3, -7, 10, 81}, {2, 5, 7, 0.25}),
              ElementsAre(9, -16807, 1e7, 3));
}

TEST(Scalarize, NeedsEachReadBehindItsWrite) {
  const auto scalarize = [](Sdfg& sdfg) {
    Scalarize(sdfg, {ContainerId{0}}, sdfg.body);
  };
  constexpr std::string_view kContainers = R"(
    temporary t: float32[8]
    inout x: float32[8]
  )";
  EXPECT_THAT(
      After(scalarize,
            absl::StrCat(
                kContainers,
                "loop i in 0:8 { t[i] = x[i] * 2.0  x[i] = t[i] + t[i] }")),
      HasSubstr("t_local[] + t_local[]"));
  for (const char* loops :
       {"loop i in 0:8 { t[i] = x[i]  x[i] = t[i // 2] }",
        "loop i in 0:8 { t[i] = x[i] } loop i in 0:8 { x[7 - i] = t[i] }",
        "loop i in 0:8 { t[0 | i < 3] = x[i]  x[i] = t[0] }",
        "loop i in 0:8 { if holds(i < 3) { t[0] = x[i] }  x[i] = t[0] }"}) {
    ExpectUnchanged(scalarize, absl::StrCat(kContainers, loops));
  }
}

}  // namespace
}  // namespace polyloom
