#include "compiler/device/agreement.h"

#include <cmath>
#include <cstdint>

#include "gtest/gtest.h"
#include "sdfg/interpreter/random_inputs.h"

namespace polyloom {
namespace {

constexpr double kTolerance = 0x1p-6;

Array Many() { return RandomArray(DType::kFloat32, {1 << 20}, /*seed=*/1); }

bool Agrees(const Array& result) {
  return CheckAgreement({result}, {Many()}, kTolerance).ok();
}

TEST(AgreementTest, RoundingPassesAndABiasDoesNot) {
  Array result = Many();
  for (float& x : result.mutable_elements<float>()) x *= 1.01F;
  EXPECT_TRUE(Agrees(result));
  for (float& x : result.mutable_elements<float>()) x *= 1.01F;
  EXPECT_FALSE(Agrees(result));
}

TEST(AgreementTest, OneWrongElementInAMillionShows) {
  for (const float error : {0.1F, NAN}) {
    Array result = Many();
    result.mutable_elements<float>()[12345] += error;
    EXPECT_FALSE(Agrees(result)) << error;
  }
}

TEST(AgreementTest, ZerosAndNansTellNothing) {
  EXPECT_TRUE(AreTelling({Many()}));
  EXPECT_FALSE(AreTelling({Array(DType::kFloat32, {8})}));
  EXPECT_FALSE(AreTelling({Array::Of<float>({2}, {1, NAN})}));
}

}  // namespace
}  // namespace polyloom
