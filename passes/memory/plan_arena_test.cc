#include "passes/memory/plan_arena.h"

#include "passes/testing.h"

namespace polyloom {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

TEST(PlanArena, ReusesMemoryOnlyAfterItsLastUse) {
  EXPECT_THAT(After(PlanArena, R"(
    input x: float32[20]
    temporary a: float32[20]
    temporary b: float32[20]
    temporary c: float32[20]
    output y: float32[20]
    map i in 0:20 { a[i] = x[i] }
    map i in 0:20 { b[i] = a[19 - i] }
    map i in 0:20 { c[i] = b[19 - i] }
    map i in 0:20 { y[i] = c[i] })"),
              AllOf(HasSubstr("a: float32[20] offset(0)"),
                    HasSubstr("b: float32[20] offset(128)"),
                    HasSubstr("c: float32[20] offset(0)")));
}

TEST(PlanArena, PutsSymbolicSizesBehindFixedOnes) {
  EXPECT_THAT(After(PlanArena, R"(
    symbol n in [1, inf] typical 3
    input x: float32[n, 16]
    temporary a: float32[n, 16]
    temporary b: float32[n, 16]
    temporary c: float32[n, 16]
    temporary fixed: float32[]
    output y: float32[n, 16]
    map i in 0:n, j in 0:16 { a[i, j] = x[i, j] }
    map i in 0:n, j in 0:16 { b[i, j] = a[i, j] }
    map i in 0:n, j in 0:16 { c[i, j] = b[i, j] }
    fixed[] = 1.0
    map i in 0:n, j in 0:16 { y[i, j] = c[i, j] + fixed[] })"),
              AllOf(HasSubstr("a: float32[n, 16] offset(64)"),
                    HasSubstr("b: float32[n, 16] offset(64*n + 64)"),
                    HasSubstr("c: float32[n, 16] offset(64)")));
}

TEST(PlanArena, RefusesOffsetsThatOverflow) {
  Sdfg sdfg = Parse(R"(
    temporary a: int8[5000000000000000000]
    temporary b: int8[5000000000000000000]
    a[0] = b[0])");
  EXPECT_THAT(PlanArena(sdfg).message(), HasSubstr("more than 2^63 bytes"));
}

}  // namespace
}  // namespace polyloom
