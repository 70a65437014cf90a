#include "compiler/native/host_cpu.h"

#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sdfg/support/testing.h"

namespace polyloom {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsSupersetOf;
using ::testing::Not;

TEST(CpuFeaturesTest, FollowTheMicroarchitectureLevels) {
  ASSERT_OK_AND_ASSIGN(const auto v1, CpuFeatures("x86-64"));
  ASSERT_OK_AND_ASSIGN(const auto v3, CpuFeatures("x86-64-v3"));
  EXPECT_THAT(v1, Contains("sse2"));
  EXPECT_THAT(v1, Not(Contains("avx")));
  EXPECT_THAT(v3, IsSupersetOf(v1));
  EXPECT_THAT(v3, IsSupersetOf({"avx", "avx2", "fma", "sse4.1"}));
  EXPECT_THAT(v3, Not(Contains("avx512f")));
  EXPECT_TRUE(absl::c_is_sorted(v3));
}

TEST(CpuFeaturesTest, NativeIsWhatTheHostHas) {
  ASSERT_OK_AND_ASSIGN(const auto features, CpuFeatures(kNativeCpu));
  const auto has = [&](const char* name) {
    return absl::c_linear_search(features, name);
  };
  EXPECT_EQ(has("avx2"), __builtin_cpu_supports("avx2"));
  EXPECT_EQ(has("avx512f"), __builtin_cpu_supports("avx512f"));
  EXPECT_EQ(has("pku"), __builtin_cpu_supports("pku"));
  EXPECT_TRUE(has("x87"));
}

TEST(CpuFeaturesTest, KnowsTheHostsName) {
  EXPECT_OK(CpuFeatures(HostCpuName()));
}

TEST(CpuFeaturesTest, LeaveSveOutOnAarch64) {
  ASSERT_OK_AND_ASSIGN(const auto any, CpuFeatures(kAnyAarch64Cpu));
  ASSERT_OK_AND_ASSIGN(const auto v2, CpuFeatures("neoverse-v2"));
  EXPECT_THAT(any, ElementsAre("fp-armv8", "neon"));
  EXPECT_THAT(v2, ElementsAre("bf16", "dotprod", "fp-armv8", "i8mm", "lse",
                              "neon", "rdm"));
}

TEST(InstructionSetTest, FollowsTheName) {
  for (const char* name : {"native", "x86-64", "znver4"}) {
    EXPECT_EQ(InstructionSetOf(name), InstructionSet::kX86) << name;
    EXPECT_OK(RequireHostInstructionSet(name, "this"));
  }
  for (const char* name : {"aarch64", "cortex-a72", "grace", "neoverse-n1"}) {
    EXPECT_EQ(InstructionSetOf(name), InstructionSet::kAarch64) << name;
    EXPECT_THAT(RequireHostInstructionSet(name, "this"),
                FailsWith("is an AArch64 CPU, but this needs x86-64"));
  }
}

TEST(CpuFeaturesTest, ListsTheChoicesForAnUnknownName) {
  EXPECT_THAT(CpuFeatures("zen3"), FailsWith("unknown CPU 'zen3'"));
  EXPECT_THAT(CpuFeatures("zen3"), FailsWith("znver3"));
  EXPECT_THAT(CpuFeatures("zen3"), FailsWith("neoverse-n1"));
  EXPECT_THAT(CpuFeatures("generic"), FailsWith("unknown CPU"));
  EXPECT_THAT(CpuFeatures("i686"), FailsWith("unknown CPU"));
}

}  // namespace
}  // namespace polyloom
