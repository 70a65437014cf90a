#include "passes/gpu/cheapen_math.h"

#include <cmath>
#include <cstddef>
#include <limits>
#include <string_view>
#include <vector>

#include "absl/strings/substitute.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "passes/testing.h"

namespace polyloom::gpu {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

Sdfg Formula(std::string_view formula, std::string_view dtype = "float32") {
  return Parse(absl::Substitute(R"(
    input x: $0[20000]
    output y: $0[20000]
    map i in 0:20000 {
      y[i] = $1
    })",
                                dtype, formula));
}

// Calls `check` with each of the `special` values, and of others that are
// spread evenly between the two limits, and with its result.
template <typename Check>
void ForEachResult(const Sdfg& sdfg, float least, float most,
                   const std::vector<float>& special, Check check) {
  std::vector<Array> inputs = RandomInputs(sdfg, /*seed=*/1);
  const auto x = inputs[0].mutable_elements<float>();
  for (size_t i = 0; i < x.size(); ++i) {
    const float share = static_cast<float>(i) / static_cast<float>(x.size());
    x[i] = i < special.size() ? special[i] : std::lerp(least, most, share);
  }
  const auto y = Interpret(sdfg, absl::MakeSpan(inputs));
  ASSERT_OK(y);
  for (size_t i = 0; i < x.size(); ++i)
    check(x[i], (*y)[0].elements<float>()[i]);
}

TEST(CheapenMathTest, KeepsTheErrorOfAGeluSmall) {
  for (const char* formula : {"1.0 + erf(x[i])", "erf(x[i]) + 1.0"}) {
    Sdfg sdfg = Formula(formula);
    CheapenMath(sdfg);
    EXPECT_THAT(ToText(sdfg), Not(HasSubstr("erf")));
    ForEachResult(sdfg, -9, 9,
                  {NAN, kInfinity, -kInfinity, 0, 1e-30, 50, -50, 3e38, -3e38},
                  [](double x, double y) {
                    EXPECT_THAT(
                        y, testing::NanSensitiveDoubleNear(
                               1 + std::erf(x), std::abs(x) > 9 ? 0 : 2e-7))
                        << x;
                  });
  }
}

TEST(CheapenMathTest, LeavesAnErfWhoseRelativeErrorMatters) {
  ExpectUnchanged(CheapenMath, ToText(Formula("erf(x[i]) + 0.5")));
  ExpectUnchanged(CheapenMath,
                  ToText(Formula("erf(x[i]) + float64(1.0)", "float64")));
}

TEST(CheapenMathTest, RoughensExponentialsByLessThanAHalfRounds) {
  Sdfg sdfg = Formula("exp(x[i])");
  RoughenExponentials(sdfg.body);
  EXPECT_THAT(ToText(sdfg), HasSubstr("flushed_exp2"));
  ForEachResult(sdfg, -87, 0, {0, -kInfinity, -3e38}, [](double x, double y) {
    EXPECT_NEAR(y, std::exp(x), 1e-5 * std::exp(x)) << x;
  });
}

}  // namespace
}  // namespace polyloom::gpu
