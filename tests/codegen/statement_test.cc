#include <cmath>
#include <cstddef>
#include <string>
#include <string_view>
#include <variant>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/codegen/testing.h"

namespace polyloom {
namespace {

using testing::HasSubstr;

TEST(IndexTest, DivisionRoundsDown) {
  const Sdfg sdfg = Parse(R"(
    output y: int64[15, 7, 8]
    map i in -7:8, j in 1:8 {
      y[i + 7, j - 1, 0] = index(i // j)
      y[i + 7, j - 1, 1] = index(i % j)
      y[i + 7, j - 1, 2] = index(i // (0 - j))
      y[i + 7, j - 1, 3] = index(i % (0 - j))
      y[i + 7, j - 1, 4] = index(min(i, j) * max(i, 2 - j) - 3*i*j)
      y[i + 7, j - 1, 5] = index(5 - 2*(j // 3)*(j % 4))
      y[i + 7, j - 1, 6] = -index(0 - j // 2)
      y[i + 7, j - 1, 7] = index(3000000000*i - 4000000000)
    })");
  EXPECT_TRUE(MatchesInterpreter(sdfg));
  EXPECT_THAT(SourceOf(sdfg), HasSubstr("(j / 3)"));
  EXPECT_THAT(SourceOf(sdfg), HasSubstr("pl_floor_div(i, j)"));
}

TEST(StreamTest, StoresAlignedAndUnalignedVectors) {
  const Sdfg sdfg = Parse(R"(
    input x: float32[8, 9]
    output y: float32[8, 9] streamed
    map i in 0:8 parallel {
      map j in 0:8 vector { y[i, j] = -x[i, j] }
      y[i, 8] = x[i, 8]
    })");
  EXPECT_TRUE(MatchesInterpreter(sdfg));
  EXPECT_THAT(SourceOf(sdfg), HasSubstr("pl_stream_f32x8(&y["));
  EXPECT_THAT(SourceOf(sdfg), HasSubstr("pl_end_streams();"));
}

TEST(TransposeTest, TurnsSquaresOfEveryTypeAndWidthInRegisters) {
  constexpr std::string_view kGraph = R"(
    input x: TYPE[LANES, 40]
    input row: TYPE[40]
    output y: TYPE[2, LANES, LANES]
    map s in 0:2, i in 0:LANES unrolled, j in 0:LANES vector {
      y[s, i, j] = x[j, LANES*s + i] + row[i]
    })";
  for (const char* type : {"int8", "int16", "float32", "float64"}) {
    for (const char* lanes : {"2", "4", "8", "16"}) {
      const Sdfg sdfg = Parse(
          absl::StrReplaceAll(kGraph, {{"TYPE", type}, {"LANES", lanes}}));
      EXPECT_TRUE(MatchesInterpreter(sdfg)) << type << " " << lanes;
      EXPECT_EQ(absl::StrContains(SourceOf(sdfg), "pl_transpose_"),
                !TestsCuda());
    }
  }
}

TEST(MaskTest, BranchesInVectorsOfEveryTypeAndWidth) {
  constexpr std::string_view kGraph = R"(
    input c: int32[8, LANES]
    input x: TYPE[8, LANES]
    input across: TYPE[LANES, 8]
    inout y: TYPE[8, LANES]
    inout z: TYPE[LANES, 8]
    inout total: TYPE[8]
    local own: TYPE[]
    map i in 0:8, j in 0:LANES vector local(own) {
      own[] = x[i, j]
      if 0:int32 < c[i, j] {
        own[] = x[i, LANES - 1 - j] + own[]
        if c[i, j] < 5:int32 {
          y[i, j] add= x[i, j] * across[j, i]
        } else {
          z[j, i] = x[i, 0]
        }
      } else {
        if c[i, 0] < 0:int32 {
          total[i] max= x[i, j]
        }
      }
      y[i, j] add= own[]
    })";
  for (const char* type : {"int8", "int16", "int64", "float32", "float64"}) {
    for (const char* lanes : {"2", "4", "8", "16"}) {
      const Sdfg sdfg = Parse(
          absl::StrReplaceAll(kGraph, {{"TYPE", type}, {"LANES", lanes}}));
      EXPECT_TRUE(MatchesInterpreter(sdfg, 0, {.strict = true}))
          << type << lanes;
    }
  }
}

TEST(MaskTest, ARemainderOfAnySizeIsOneMaskedVector) {
  const Sdfg sdfg = Parse(R"(
    symbol n in [1, 99] typical 37
    input x: float32[n]
    output y: float32[n]
    map i in 0:(n + 7) // 8, j in 0:8 vector {
      y[8*i + j | 8*i + j < n] = -x[8*i + j | 8*i + j < n]
    })");
  EXPECT_TRUE(MatchesInterpreter(sdfg));
  EXPECT_THAT(SourceOf(sdfg), HasSubstr("pl_store_f32x8((uint64_t)y"));
}

TEST(ScalarTest, KeepsTheOrderOfOperations) {
  EXPECT_TRUE(MatchesInterpreter(Parse(R"(
    input x: float32[64, 3]
    output y: float32[64, 4]
    map i in 0:64 {
      $0 = x[i, 0]
      $1 = x[i, 1]
      $2 = x[i, 2]
      y[i, 0] = $0 - ($1 - $2) + ($0 + $1)
      y[i, 1] = $0 / ($1 * $2) * ($0 / $1)
      y[i, 2] = -(-$0) - -1.5
      y[i, 3] = select(not($0 < $1) == ($1 < $2), select($2 < 0.0, $0, $1), $2)
    })")));
}

TEST(ScalarTest, SharedAndDeepExpressionsStaySmall) {
  Sdfg sdfg = Parse(R"(
    input x: float32[]
    output y: float32[]
    y[] = x[])");
  Scalar& value = std::get<Tasklet>(sdfg.body[0].content).value;
  const Scalar x = value;
  for (int i = 0; i < 60; ++i) value = value + value;
  for (int i = 0; i < 600; ++i) value = x - value;
  EXPECT_TRUE(MatchesInterpreter(sdfg));
}

TEST(ScalarTest, StrictCodeContractsNothing) {
  EXPECT_TRUE(MatchesInterpreter(Parse(R"(
    input x: float32[3, 64]
    output y: float32[2, 64]
    map i in 0:64 {
      y[0, i] = x[0, i] * x[1, i] + x[2, i]
    }
    map i in 0:64 vector {
      y[1, i] = x[0, i] * x[1, i] + x[2, i]
    })"),
                                 0, {.strict = true}));
}

TEST(StatementTest, ControlFlow) {
  EXPECT_TRUE(MatchesInterpreter(Parse(R"(
    inout x: int32[16]
    output steps: int32[]
    steps[] = 0:int32
    loop i in 14:0 step -3 {
      x[i] = x[i + 1] * 2:int32 + x[i - 1]
    }
    loop i in 0:16 step 5 {
      while abs(x[i]) + steps[] < 40:int32 {
        if x[i] < 0:int32 {
          x[i] add= -2:int32
        } else {
          x[i] add= 1:int32
        }
        steps[] add= 1:int32
      }
    })")));
}

TEST(StatementTest, UnrollingDecidesPredicatesAndBranches) {
  const Sdfg sdfg = Parse(R"(
    input x: int32[4, 3]
    local t: int32[1]
    output y: int32[4, 3]
    map i in 0:4, j in i:i + 3 unrolled local(t) {
      t[0] = x[i, j - i - 1 | j - i >= 1]
      if holds(j - i >= 2) {
        t[0] add= 5:int32
      }
      y[i, j - i] = t[0]
    })");
  EXPECT_TRUE(MatchesInterpreter(sdfg));
  EXPECT_THAT(SourceOf(sdfg), HasSubstr("t[0] = 0;"));
  EXPECT_THAT(SourceOf(sdfg), HasSubstr("t[0] = x[3 * i + 1];"));
}

TEST(StatementTest, FollowsTheLayout) {
  const Sdfg sdfg = Parse(R"(
    input x: float32[3, 8]
    temporary t: float32[3, 8] order(1, 0) offset(64)
    output y: float32[3, 8]
    map i in 0:3, j in 0:8 {
      t[i, j] = x[i, j]
    }
    map i in 0:3, j in 0:8 vector {
      y[i, j] = t[i, j]
    })");
  EXPECT_TRUE(MatchesInterpreter(sdfg));
  EXPECT_THAT(SourceOf(sdfg), HasSubstr("t[3 * j + i] ="));
}

class VectorTest : public testing::TestWithParam<const char*> {
 protected:
  static Sdfg Typed(const std::string& text) {
    return Parse(absl::StrReplaceAll(text, {{"T", GetParam()}}));
  }
};

TEST_P(VectorTest, Strides) {
  EXPECT_TRUE(MatchesInterpreter(Typed(R"(
    input x: T[64]
    inout y: T[7, 64]
    map i in 0:3, l in 8*i + 1:8*i + 9 vector {
      y[0, l] = x[l + 3]
      y[1, l] = x[i]
      y[2, l] = x[2*l]
      y[3, l] = x[63 - l]
      y[4, l] = x[l*l % 7]
      y[5, 2*l] = x[l // 2]
      y[6, 63 - l] = x[i]
    })")));
}

TEST_P(VectorTest, Predicates) {
  EXPECT_TRUE(MatchesInterpreter(Typed(R"(
    input x: T[21]
    inout y: T[7, 24]
    map i in 0:3, l in 0:8 vector {
      y[0, 8*i + l] = x[8*i + l - 8 | i >= 1]
      y[1, 8*i + l] = x[8*i + l - 1 | 8*i + l >= 1 && 8*i + l <= 21]
      y[2, 8*i + l] = x[i | l >= 3 && i <= 1]
      y[3, 8*i + l | i <= 1] = x[l]
      y[4, 8*i + l | 8*i + l <= 20 && i >= 1] = x[l]
      y[5, i | l >= 7] = x[l + i]
      y[6, 8*i + l] = select(holds(l + i >= 4 && i <= 1), x[l], x[20])
    })")));
}

TEST_P(VectorTest, Indices) {
  EXPECT_TRUE(MatchesInterpreter(Typed(R"(
    output y: T[3, 24]
    map i in 0:3, l in 0:8 vector {
      y[0, 8*i + l] = T(index(l))
      y[1, 8*i + l] = T(index(30 + i - 3*l))
      y[2, 8*i + l] = T(index((i + l) % 3))
    })")));
}

TEST_P(VectorTest, Reductions) {
  for (const char* combiner : {"add", "mul", "min", "max"}) {
    const std::string text = absl::StrReplaceAll(R"(
      input x: T[3, 16]
      inout y: T[6, 32]
      map i in 0:3, l in 0:16 vector {
        y[0, l] OP= x[i, l]
        y[1, i] OP= x[i, l]
        y[2, i] OP= x[i, 0]
        y[3, l // 4] OP= x[i, l]
        y[4, i | l + i <= 12] OP= x[i, l]
        y[5, 0 | i >= 1] OP= x[i, l]
      })",
                                                 {{"OP", combiner}});
    EXPECT_TRUE(MatchesInterpreter(Typed(text), 1e-6)) << combiner;
  }
}

TEST_P(VectorTest, EachLaneHasItsOwnLocals) {
  EXPECT_TRUE(MatchesInterpreter(Typed(R"(
    input x: T[2, 4]
    local t: T[2]
    output y: T[4]
    map l in 0:4 vector local(t) {
      t[0] = x[0, l]
      t[1] = x[1, l]
      y[l] = max(t[l % 2], t[0])
    })")));
}

INSTANTIATE_TEST_SUITE_P(Types, VectorTest,
                         testing::Values("bool", "int8", "int64", "float32"));

TEST(VectorReductionTest, MaximumFindsNanInAnyLane) {
  Array x = Array(DType::kFloat32, {8, 8});
  for (size_t i = 0; i < 8; ++i) x.mutable_elements<float>()[9 * i] = NAN;
  EXPECT_TRUE(MatchesInterpreter(Parse(R"(
    input x: float32[8, 8]
    inout y: float32[8]
    map i in 0:8, l in 0:8 vector {
      y[i] max= x[i, l]
    })"),
                                 {x, Array(DType::kFloat32, {8})}));
}

TEST(VectorReductionTest, OnlyRelaxedSumsAreTrees) {
  const Sdfg sdfg = Parse(R"(
    input x: float32[16, 32]
    inout y: float32[2, 16]
    map i in 0:16, l in 0:32 vector {
      y[0, i] add= x[i, l]
    }
    map i in 0:16, l in 0:16 vector {
      y[1, i] add= x[i, l]
      y[1, i] add= x[i, l + 16]
    })");
  EXPECT_THAT(SourceOf(sdfg), HasSubstr("+= pl_reduce_add_f32x32("));
  EXPECT_TRUE(MatchesInterpreter(sdfg, 0, {.strict = true}));
}

TEST(BalancedTest, HandsOutIterationsOnDemand) {
  const Sdfg sdfg = Parse(R"(
    inout x: float32[40, 40]
    map i in 0:40 balanced, j in 0:i {
      x[i, j] = -x[i, j]
    })");
  EXPECT_THAT(SourceOf(sdfg), HasSubstr("pl_task_0, 0, 40, 2400, true);"));
  EXPECT_TRUE(MatchesInterpreter(sdfg));
}

TEST(RegisterTileTest, IsOneMultiplyAddForEachVector) {
  const Sdfg sdfg = Parse(R"(
    input a: float32[32, 6]
    input b: float32[32, 16]
    local acc: float32[6, 16]
    output c: float32[6, 16]
    map local(acc) {
      map i in 0:6 unrolled, j in 0:2 unrolled, l in 0:8 vector {
        acc[i, 8*j + l] = 0.0
      }
      map k in 0:32, i in 0:6 unrolled, j in 0:2 unrolled, l in 0:8 vector {
        acc[i, 8*j + l] add= a[k, i] * b[k, 8*j + l]
      }
      map i in 0:6 unrolled, j in 0:2 unrolled, l in 0:8 vector {
        c[i, 8*j + l] = max(acc[i, 8*j + l], 0.0)
      }
    })");
  EXPECT_TRUE(MatchesInterpreter(sdfg, 1e-6));
  EXPECT_THAT(SourceOf(sdfg), HasSubstr("*(f32x8_t*)&acc[88] += a[6 * k + 5] * "
                                        "*(const f32x8_t*)&b[16 * k + 8];"));
}

}  // namespace
}  // namespace polyloom
