// Runs OpenMP C through runtime/kmpc_shim.c, on whichever runtime answers to
// the name libgomp.so.1.

#include <cstdint>
#include <string>
#include <string_view>
#include <thread>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "compiler/native/build_library.h"
#include "compiler/native/shared_library.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace polyloom {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

// A loaded `void f(int* out, int n, int threads) { body }`.
class Kernel {
 public:
  explicit Kernel(std::string_view body, int optimization_level = 2)
      : library_(
            SharedLibrary::FromBytes(
                BuildSharedLibrary(
                    absl::StrCat("#include <stdint.h>\n"
                                 "int omp_get_num_threads(void);\n"
                                 "int omp_get_thread_num(void);\n"
                                 "void f(int* out, int n, int threads) {\n",
                                 body, "\n}"),
                    {.optimization_level = optimization_level})
                    .value())
                .value()) {}

  // Returns `out`, which starts as n zeros.
  std::vector<int> operator()(int n, int threads) const {
    std::vector<int> out(n);
    library_.Find<void(int*, int, int)>("f").value()(out.data(), n, threads);
    return out;
  }

 private:
  SharedLibrary library_;
};

class LoopTest
    : public testing::TestWithParam<std::tuple<std::string, std::string>> {};

TEST_P(LoopTest, RunsEachIterationOnceAndKnowsTheLast) {
  const auto& [type, schedule] = GetParam();
  const Kernel kernel(absl::Substitute(R"c(
    int last = -1;
    #pragma omp parallel for num_threads(threads) schedule($1) lastprivate(last)
    for ($0 i = 0; i < n; ++i) {
      __atomic_fetch_add(&out[i], 1, __ATOMIC_RELAXED);
      last = i;
    }
    if (n > 0 && last != n - 1) out[0] = -1;)c",
                                       type, schedule));
  for (const int threads : {1, 2, 5}) {
    for (const int n : {0, 1, 3, 8, 101}) {
      EXPECT_THAT(kernel(n, threads), Each(1)) << threads << " threads";
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    Schedules, LoopTest,
    testing::Combine(
        testing::Values("int32_t", "uint32_t", "int64_t", "uint64_t"),
        testing::Values("static", "static, 4", "static, INT32_MAX",
                        "simd: static, 4", "dynamic", "dynamic, 4")));

TEST(KmpcShimTest, StaticSchedulesAssignIterationsAsSpecified) {
  constexpr std::string_view kOwners = R"c(
    #pragma omp parallel for num_threads(threads) schedule($0)
    for (int i = 0; i < n; ++i) out[i] = omp_get_thread_num();)c";
  EXPECT_THAT(Kernel(absl::Substitute(kOwners, "monotonic: static"))(7, 3),
              ElementsAre(0, 0, 0, 1, 1, 2, 2));
  EXPECT_THAT(Kernel(absl::Substitute(kOwners, "static, 2"))(7, 3),
              ElementsAre(0, 0, 1, 1, 2, 2, 0));
}

TEST(KmpcShimTest, CollapsesStridedLoopsWithoutWaiting) {
  const Kernel kernel(R"c(
    #pragma omp parallel num_threads(threads)
    for (int odd = 0; odd < 2; ++odd) {
      #pragma omp for collapse(2) schedule(dynamic) nowait
      for (int i = n - 6; i >= 0; i -= 6)
        for (int j = 0; j < 6; j += 2) ++out[i + j + odd];
    })c");
  EXPECT_THAT(kernel(60, 3), Each(1));
}

TEST(KmpcShimTest, ClausesHoldForOneRegionOnly) {
  const Kernel kernel(R"c(
    #pragma omp parallel
    #pragma omp masked
    out[0] = -omp_get_num_threads();
    #pragma omp parallel num_threads(threads) if(n > 0)
    #pragma omp masked
    out[1] = omp_get_num_threads();
    #pragma omp parallel num_threads(threads) if(n < 0)
    out[2] = omp_get_num_threads();
    #pragma omp parallel
    #pragma omp masked
    out[0] += omp_get_num_threads();)c");
  EXPECT_THAT(kernel(3, 7), ElementsAre(0, 7, 1));
}

TEST(KmpcShimTest, ThreadsThatRunAheadInDynamicLoopsTakeEachIterationOnce) {
  const Kernel kernel(R"c(
    #pragma omp parallel num_threads(threads)
    for (int begin = 0, size = 1; begin < n; begin += size, size = size * 7 % 61) {
      const int end = begin + size < n ? begin + size : n;
      #pragma omp for schedule(dynamic) nowait
      for (int i = begin; i < end; ++i) __atomic_fetch_add(&out[i], 1, 0);
    })c");
  for (const int threads : {1, 2, 3, 12}) {
    EXPECT_THAT(kernel(20000, threads), Each(1));
  }
}

TEST(KmpcShimTest, ANestedRegionHasItsOwnLoops) {
  const Kernel kernel(R"c(
    int last = -1;
    #pragma omp parallel for num_threads(threads) schedule(dynamic) lastprivate(last)
    for (int i = 0; i < n; i += 4) {
      #pragma omp parallel for if(i % 8) schedule(dynamic)
      for (int j = 0; j < 4; ++j) ++out[i + j];
      last = i;
    }
    if (last != n - 4) out[0] = -1;)c");
  EXPECT_THAT(kernel(40, 3), Each(1));
}

TEST(KmpcShimTest, SingleAndMaskedPickOneThread) {
  const Kernel kernel(R"c(
    #pragma omp parallel num_threads(threads)
    for (int i = 0; i < 10; ++i) {
      #pragma omp single
      ++out[0];
      #pragma omp masked filter(2)
      out[1] += omp_get_thread_num();
      #pragma omp master
      out[2] += 1 + omp_get_thread_num();
    })c");
  EXPECT_THAT(kernel(3, 4), ElementsAre(10, 20, 10));
}

TEST(KmpcShimTest, NoThreadPassesABarrierEarly) {
  const Kernel kernel(R"c(
    int arrived = 0;
    #pragma omp parallel num_threads(threads)
    {
      __atomic_fetch_add(&arrived, 1, __ATOMIC_RELAXED);
      #pragma omp barrier
      out[omp_get_thread_num()] = arrived;
    })c");
  EXPECT_THAT(kernel(6, 6), Each(6));
}

TEST(KmpcShimTest, PassesAnyNumberOfCapturesOnAnAlignedStack) {
  for (const int n : {1, 2, 3, 4, 5, 200}) {
    std::string declarations;
    std::string uses;
    for (int i = 0; i < n; ++i) {
      absl::StrAppend(&declarations, "int v", i, " = ", i + 1, ";\n");
      absl::StrAppend(&uses, "out[", i, "] = v", i, " - ", i, ";\n");
    }
    const Kernel kernel(absl::Substitute(R"c($0
      #pragma omp parallel num_threads(threads)
      #pragma omp masked filter(1)
      if ((uintptr_t)__builtin_frame_address(0) % 16 == 0) { $1 })c",
                                         declarations, uses),
                        /*optimization_level=*/0);
    EXPECT_THAT(kernel(n, 2), Each(1));
  }
}

TEST(KmpcShimTest, HostThreadsHaveTeamsOfTheirOwn) {
  const Kernel kernel(R"c(
    #pragma omp parallel for num_threads(threads) schedule(dynamic)
    for (int i = 0; i < n; ++i) out[i] += omp_get_num_threads();)c");
  std::vector<std::jthread> hosts;
  for (int threads = 1; threads <= 3; ++threads) {
    hosts.emplace_back([&, threads] {
      for (int n = 1; n < 30; ++n)
        EXPECT_THAT(kernel(n, threads), Each(threads));
    });
  }
}

}  // namespace
}  // namespace polyloom
