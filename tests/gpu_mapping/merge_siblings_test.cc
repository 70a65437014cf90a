#include "gtest/gtest.h"
#include "tests/gpu_mapping/testing.h"

namespace polyloom::gpu {
namespace {

TEST(MergeSiblingsTest, LaunchesIndependentProductsTogether) {
  const Mapping mapping = Mapped(R"(
    symbol n in [0, 99] typical 20
    input x: float32[n, 16]
    input v: float32[16, 24]
    input w: float32[16, 24]
    temporary a: float32[n, 24]
    output b: float32[n, 24]
    output c: float32[24, 24]
    call matmul(x, v) -> (a)
    call matmul(x, w) -> (b)
    call matmul(a[_1, _0] as [24, n], b) -> (c)
  )",
                                 {.sizes = {{{"n", 0}}, {{"n", 99}}}});
  EXPECT_EQ(mapping.kernels, 2);
}

TEST(MergeSiblingsTest, LaunchesAShortcutWithTheFirstLayer) {
  const Mapping mapping = Mapped(R"(
    input x: int32[20, 24]
    input u: int32[24, 24]
    input v: int32[24, 24]
    input w: int32[24, 24]
    temporary a: int32[20, 24]
    temporary b: int32[20, 24]
    temporary shortcut: int32[20, 24]
    output y: int32[20, 24]
    call matmul(x, u) -> (a)
    call matmul(a, v) -> (b)
    call matmul(x, w) -> (shortcut)
    map i in 0:20, j in 0:24 { y[i, j] = b[i, j] + shortcut[i, j] }
  )");
  EXPECT_EQ(mapping.kernels, 2);
}

TEST(MergeSiblingsTest, KeepsAWriteBehindTheReadsOfItsContainer) {
  const Mapping mapping = Mapped(R"(
    inout x: float32[9000]
    input y: float32[40]
    output a: float32[8000]
    output b: float32[40]
    map i in 0:8000 { a[i] = x[i + 1000] * x[i] }
    map i in 0:9000 { x[i] = exp(x[i]) }
    map i in 0:40 { b[i] = y[39 - i] + y[i] }
  )");
  EXPECT_EQ(mapping.kernels, 2);
}

}  // namespace
}  // namespace polyloom::gpu
