#include "compiler/native/build_library.h"

#include <elf.h>

#include <cmath>
#include <cstdint>
#include <fstream>
#include <iterator>
#include <limits>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "compiler/native/shared_library.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sdfg/support/status.h"
#include "sdfg/support/testing.h"

namespace polyloom {
namespace {

using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

constexpr std::string_view kExp = R"c(
  float expf(float);
  void f(float* x, int n) {
    for (int i = 0; i < n; ++i) x[i] = expf(x[i]);
  })c";

// Builds `source` and calls its function `f`.
template <typename Result, typename... Arguments>
absl::StatusOr<Result> Call(std::string_view source,
                            const NativeOptions& options,
                            Arguments... arguments) {
  ASSIGN_OR_RETURN(const auto bytes, BuildSharedLibrary(source, options));
  ASSIGN_OR_RETURN(const auto library, SharedLibrary::FromBytes(bytes));
  ASSIGN_OR_RETURN(auto* f, library.Find<Result(Arguments...)>("f"));
  return f(arguments...);
}

// The strings of a library's dynamic entries with the given tag.
std::vector<std::string> DynamicStrings(const std::string& library,
                                        int64_t tag) {
  const char* file = library.data();
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(file);
  const auto* sections =
      reinterpret_cast<const Elf64_Shdr*>(file + header->e_shoff);
  const Elf64_Shdr* dynamic = sections;
  while (dynamic->sh_type != SHT_DYNAMIC) ++dynamic;
  const char* names = file + sections[dynamic->sh_link].sh_offset;
  std::vector<std::string> strings;
  for (const auto* entry =
           reinterpret_cast<const Elf64_Dyn*>(file + dynamic->sh_offset);
       entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) strings.emplace_back(names + entry->d_un.d_val);
  }
  return strings;
}

std::string MappedFiles() {
  std::ifstream maps("/proc/self/maps");
  return {std::istreambuf_iterator<char>(maps), {}};
}

const std::string kMappedAtStart = MappedFiles();

TEST(BuildLibraryTest, LoadsLlvmOnFirstUse) {
  EXPECT_THAT(kMappedAtStart, Not(HasSubstr("libLLVM")));
  EXPECT_OK(BuildSharedLibrary(""));
  EXPECT_THAT(MappedFiles(), HasSubstr("libLLVM"));
}

TEST(BuildLibraryTest, CallsLibcAndLibmAtEveryLevel) {
  constexpr std::string_view kSource = R"c(
    #include <stddef.h>
    size_t strlen(const char*);
    double erf(double);
    double f(const char* text) { return erf(strlen(text)); })c";
  for (int level = 0; level <= 3; ++level) {
    ASSERT_OK_AND_ASSIGN(
        const double result,
        Call<double>(kSource, {.optimization_level = level}, "ab"));
    EXPECT_DOUBLE_EQ(result, std::erf(2.0));
  }
}

TEST(BuildLibraryTest, ServesThreeHeadersAndNoOthers) {
  EXPECT_OK(BuildSharedLibrary(R"c(
    #include <stdbool.h>
    #include <stddef.h>
    #include <stdint.h>
    #include <stdint.h>
    _Static_assert((bool)2 == true, "");
    _Static_assert(offsetof(struct { int8_t a; uint64_t b; }, b) == 8, "");
    _Static_assert(INT64_MIN == -(INT64_C(1) << 62) * 2, "");
    _Static_assert(UINT32_MAX + 1 == 0 && SIZE_MAX == UINTPTR_MAX, "");)c"));
  EXPECT_THAT(BuildSharedLibrary("#include <stdio.h>"),
              FailsWith("'stdio.h' file not found"));
}

TEST(BuildLibraryTest, NeedsOnlyTheSystemsLibraries) {
  ASSERT_OK_AND_ASSIGN(const auto library, BuildSharedLibrary(kExp));
  EXPECT_THAT(DynamicStrings(library, DT_NEEDED),
              UnorderedElementsAre("libc.so.6", "libm.so.6"));
  EXPECT_TRUE(DynamicStrings(library, DT_RUNPATH).empty());
  EXPECT_TRUE(DynamicStrings(library, DT_RPATH).empty());
  for (const char* folder : {"/proc/", "/lib/", "/lib64/", "/tmp/"}) {
    EXPECT_THAT(library, Not(HasSubstr(folder)));
  }
}

TEST(BuildLibraryTest, LinksForAarch64WithoutItsLibraries) {
  const NativeOptions options = {.cpu = "neoverse-n1"};
  ASSERT_OK_AND_ASSIGN(const auto library, BuildSharedLibrary(kExp, options));
  EXPECT_THAT(
      DynamicStrings(library, DT_NEEDED),
      UnorderedElementsAre("libc.so.6", "libm.so.6", "libpthread.so.0"));
  EXPECT_THAT(SharedLibrary::FromBytes(library),
              FailsWith("is for AArch64, and cannot run on this x86-64"));
  // That sum is a function of libgcc.
  EXPECT_THAT(BuildSharedLibrary(
                  "long double f(long double x) { return x + x; }", options),
              FailsWith("undefined symbol: __addtf3"));
}

TEST(BuildLibraryTest, GivesTheSameBytesOnEveryThread) {
  std::vector<absl::StatusOr<std::string>> results(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (auto& result : results) {
      threads.emplace_back([&] { result = BuildSharedLibrary(kExp); });
    }
  }
  ASSERT_OK(results[0]);
  EXPECT_THAT(results, Each(BuildSharedLibrary(kExp)));
}

TEST(BuildLibraryTest, KeepsIeeeSemantics) {
  constexpr std::string_view kSource = "float f(float x) { return x * 0 + 0; }";
  ASSERT_OK_AND_ASSIGN(
      const float result,
      Call<float>(kSource, {}, std::numeric_limits<float>::infinity()));
  EXPECT_TRUE(std::isnan(result));
}

TEST(BuildLibraryTest, InlinesSquareRootsSinceErrnoIsNotSet) {
  ASSERT_OK_AND_ASSIGN(
      const auto library,
      BuildSharedLibrary(
          "float sqrtf(float); float f(float x) { return sqrtf(x); }"));
  EXPECT_THAT(library, Not(HasSubstr("sqrtf")));
}

TEST(BuildLibraryTest, ContractsUnlessTheSourceForbidsIt) {
  if (!__builtin_cpu_supports("fma")) GTEST_SKIP() << "the CPU has no FMA";
  constexpr std::string_view kSource = "float f(float x) { return x * x - 1; }";
  const float x = 1 + 0x1p-13F;
  ASSERT_OK_AND_ASSIGN(const float fused, Call<float>(kSource, {}, x));
  ASSERT_OK_AND_ASSIGN(
      const float rounded,
      Call<float>(absl::StrCat("#pragma STDC FP_CONTRACT OFF\n", kSource), {},
                  x));
  EXPECT_EQ(fused, 0x1p-12F + 0x1p-26F);
  EXPECT_EQ(rounded, 0x1p-12F);
}

TEST(BuildLibraryTest, FeaturesOverrideThoseOfTheCpu) {
  constexpr std::string_view kNeedsAvx2 = R"c(
    #ifndef __AVX2__
    #error no AVX2
    #endif)c";
  EXPECT_OK(BuildSharedLibrary(kNeedsAvx2, {.cpu = "znver3"}));
  EXPECT_OK(
      BuildSharedLibrary(kNeedsAvx2, {.cpu = "x86-64", .features = {"avx2"}}));
  EXPECT_THAT(BuildSharedLibrary(kNeedsAvx2, {.cpu = "x86-64"}),
              FailsWith("no AVX2"));
  EXPECT_THAT(
      BuildSharedLibrary(kNeedsAvx2, {.cpu = "znver3", .features = {"avx"}}),
      FailsWith("no AVX2"));
}

TEST(BuildLibraryTest, RefusesBadOptions) {
  EXPECT_THAT(BuildSharedLibrary("", {.cpu = "z80"}),
              FailsWith("unknown CPU 'z80'"));
  EXPECT_THAT(BuildSharedLibrary("", {.optimization_level = 4}),
              FailsWith("not 0 to 3"));
}

TEST(BuildLibraryTest, ReportsDiagnosticsAndCarriesOn) {
  EXPECT_THAT(BuildSharedLibrary("int f(void) {\n  return y;\n}"),
              FailsWith("source.c:2:10: error: use of undeclared identifier"));
  EXPECT_THAT(BuildSharedLibrary("int g(void); int f(void) { return g(); }"),
              FailsWith("undefined symbol: g"));
  EXPECT_OK(BuildSharedLibrary(kExp));
}

}  // namespace
}  // namespace polyloom
