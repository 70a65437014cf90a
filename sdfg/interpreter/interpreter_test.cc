#include "sdfg/interpreter/interpreter.h"

#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sdfg/interpreter/testing.h"
#include "sdfg/io/text_parser.h"
#include "sdfg/support/testing.h"

namespace polyloom {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Ge;
using ::testing::IsNan;
using ::testing::Lt;

absl::StatusOr<std::vector<Array>> RunText(std::string_view text,
                                           std::vector<Array> inputs = {}) {
  ASSIGN_OR_RETURN(const Sdfg sdfg, ParseText(text));
  return Interpret(sdfg, absl::MakeSpan(inputs));
}

template <typename T = float>
std::vector<T> Result(std::string_view text, std::vector<Array> inputs = {}) {
  const Array output = RunText(text, std::move(inputs)).value().at(0);
  return {output.elements<T>().begin(), output.elements<T>().end()};
}

Array Floats(std::vector<int64_t> shape, const std::vector<float>& elements) {
  return Array::Of(std::move(shape), elements);
}

TEST(InterpreterTest, MultipliesMatricesOfSymbolicSize) {
  EXPECT_THAT(Result(R"(
    symbol n in [0, inf]
    input a: float32[n, 2]
    constant b: float32[2, 2] = {1, 10, 100, 1000}
    temporary t: float32[n, 2] order(1, 0)
    output c: float32[n, 2]
    map i in 0:n parallel, j in 0:2 { t[i, j] = 0.0 }
    map i in 0:n, j in 0:2, k in 0:2 { t[i, j] add= a[i, k] * b[k, j] }
    map i in 0:n, j in 0:2 vector { c[i, j] = t[i, j] })",
                     {Floats({3, 2}, {1, 2, 3, 4, 5, 6})}),
              ElementsAre(201, 2010, 403, 4030, 605, 6050));
}

TEST(InterpreterTest, GivesEachOperationItsMeaning) {
  struct Case {
    const char* expression;
    const char* dtype;
    const char* value;
  };
  for (const auto& [expression, dtype, value] : std::vector<Case>{
           {"127:int8 + 1:int8", "int8", "-128"},
           {"0:uint16 - 1:uint16", "uint16", "65535"},
           {"65535:uint16 * 65535:uint16", "uint16", "1"},
           {"-7 / 2 * 10 + rem(-7, 2)", "int64", "-31"},
           {"7 / 0 + rem(7, 0)", "int64", "0"},
           {"-9223372036854775808 / -1", "int64", "-9223372036854775808"},
           {"rem(-2147483648:int32, -1:int32)", "int32", "0"},
           {"6:uint8 / 255:uint8", "uint8", "0"},
           {"abs(-128:int8) + abs(-3:int8) + -(1:int8)", "int8", "-126"},
           {"shl(1:int32, 33:int32)", "int32", "2"},
           {"shr(-8:int8, 1:int8)", "int8", "-4"},
           {"shr(248:uint8, 9:uint8)", "uint8", "124"},
           {"xor(or(and(12, 10), 1), not(0))", "int64", "-10"},
           {"and(not(false), xor(true, false))", "bool", "true"},
           {"and(-1:int8 < 0:int8, 0:uint64 < uint64(-1))", "bool", "true"},
           {"or(or(nan == nan, nan <= nan), 0.0 != -0.0)", "bool", "false"},
           {"max(nan, 1.0)", "float32", "nan"},
           {"min(1.0, nan)", "float32", "nan"},
           {"max(-0.0, 0.0)", "float32", "-0.0"},
           {"min(0.0, -0.0)", "float32", "0.0"},
           {"round(2.5) * 10.0 + round(3.5)", "float32", "24.0"},
           {"floor(-1.5) * 10.0 + ceil(-1.5)", "float32", "-21.0"},
           {"rem(-7.5, 2.0) + pow(2.0, 3.0) / sqrt(16.0)", "float32", "0.5"},
           {"round(1000.0 * exp(1.0))", "float32", "2718.0"},
           {"round(1000.0 * log(2.0))", "float32", "693.0"},
           {"round(1000.0 * tanh(1.0))", "float32", "762.0"},
           {"round(1000.0 * erf(1.0))", "float32", "843.0"},
           {"round(1000.0 * (sin(1.0) - cos(1.0)))", "float32", "301.0"},
           // A fused multiply-add would give 1.
           {"4097.0 * 4097.0 - 16785408.0", "float32", "0.0"},
           {"0.1:float64 + 0.2:float64", "float64", "0.30000000000000004"},
           {"int32(-2.9)", "int32", "-2"},
           {"uint8(-1:int16)", "uint8", "255"},
           {"int64(-1:int8)", "int64", "-1"},
           {"and(bool(256), and(bool(nan), bool(0.5)))", "bool", "true"},
           {"float64(uint64(-1))", "float64", "18446744073709551616.0"},
           {"bitcast(1.0, int32)", "int32", "1065353216"},
           {"select(1 > 2, 3.0, 4.0)", "float32", "4.0"},
       }) {
    ASSERT_OK_AND_ASSIGN(
        const std::vector<Array> outputs,
        RunText(absl::StrCat("output y: ", dtype, "[] y[] = ", expression)));
    EXPECT_EQ(outputs[0].At(0).ToString(), value) << expression;
  }
}

TEST(InterpreterTest, EvaluatesIndices) {
  EXPECT_THAT(Result<int64_t>(R"(
    output y: int64[2, 4]
    map i in -2:2 {
      y[0, i + 2] = index(100*(i // 2) + 10*(i % 3) + max(i, 0))
      y[1, i + 2] = index(7 // (2*i + 1) + min(i*i, 3))
    })"),
              ElementsAre(-90, -80, 0, 11, 0, -6, 7, 3));
}

TEST(InterpreterTest, RunsControlFlowInOrder) {
  EXPECT_THAT(Result<int64_t>(R"(
    output y: int64[3]
    map i in 0:3 { y[i] = 0 }
    loop i in 7:0 step -3 { y[0] = y[0] * 10 + index(i) }
    loop i in 0:4 { loop j in i:2 { y[1] = y[1] * 10 + index(j + 1) } }
    while y[2] < 1000 {
      if rem(y[2], 2) == 0 { y[2] = y[2] + 1 } else { y[2] = y[2] * 10 }
    })"),
              ElementsAre(741, 122, 1110));
}

TEST(InterpreterTest, ReducesWithEachCombiner) {
  EXPECT_THAT(Result(R"(
    constant x: float32[3] = {2, -3, 5}
    output y: float32[4]
    map i in 0:4 { y[i] = 1.0 }
    map i in 0:3 { y[0] add= x[i]  y[1] mul= x[i]  y[2] min= x[i]  y[3] max= x[i] }
  )"),
              ElementsAre(5, -30, -3, 5));
}

TEST(InterpreterTest, PredicatesSuppressAccesses) {
  EXPECT_THAT(Result(R"(
    constant x: float32[2] = {5, 6}
    output y: float32[4]
    map i in 0:8 { y[i | i < 4] = x[i - 1 | i >= 1 && i < 3] })"),
              ElementsAre(0, 5, 6, 0));
}

TEST(InterpreterTest, PoisonsUndefinedElements) {
  EXPECT_THAT(Result(R"(
    temporary t: float32[]
    local own: float32[]
    output y: float32[4]
    map i in 0:2 local(own) { own[| i == 0] = 1.0  y[i] = own[] }
    y[2] = t[])"),
              ElementsAre(1, IsNan(), IsNan(), IsNan()));
  EXPECT_THAT(Result<uint16_t>("output y: uint16[2] y[0] = 1:uint16"),
              ElementsAre(1, 0xA5A5));
}

TEST(InterpreterTest, UpdatesInputsButNotTheirCopies) {
  ASSERT_OK_AND_ASSIGN(const Sdfg sdfg, ParseText(R"(
    input x: float32[2]
    inout state: float32[2]
    map i in 0:2 { state[i] add= x[1 - i] })"));
  std::vector<Array> inputs(2, Floats({2}, {1, 2}));
  ASSERT_OK(Interpret(sdfg, absl::MakeSpan(inputs)));
  EXPECT_THAT(inputs[0].elements<float>(), ElementsAre(1, 2));
  EXPECT_THAT(inputs[1].elements<float>(), ElementsAre(3, 3));
}

TEST(InterpreterTest, ExpandsLibraryNodes) {
  EXPECT_THAT(Result(R"(
    input x: float32[2, 3]
    output y: float32[3]
    call sum(x[_1, _0] as [3, 2]) -> (y) {axes = [1]})",
                     {Floats({2, 3}, {1, 2, 3, 10, 20, 30})}),
              ElementsAre(11, 22, 33));
}

TEST(InterpreterTest, RefusesWhatOnlyRunningShows) {
  EXPECT_THAT(RunText(R"(
    temporary t: float32[2, 3]
    if true { map i in 0:4 { t[0, i] = 1.0 @("m.py", 7, "") } })"),
              FailsWith("m.py:7: t[0, 3] is out of bounds of a float32[2, 3]"));
  EXPECT_THAT(RunText(R"(
    temporary t: float32[2]
    if true { t[0] = t[-1] })"),
              FailsWith("t[-1] is out of bounds"));
  EXPECT_THAT(
      RunText("if true { loop i in 0:2 { loop j in 0:i + 3 range [0, 2] "
              "{} } }"),
      FailsWith("iterator j takes the value 3"));
}

TEST(InterpreterTest, ChecksInputs) {
  const auto run = [](const Array& x, const Array& w) {
    return RunText(R"(
      symbol n in [0, 8] divisor 2
      input x: float32[2*n + 1, 3]
      input w: float32[n]
      output y: int64[n]
      map i in 0:n { y[i] = index(n) })",
                   {x, w});
  };
  const auto zeros = [](std::vector<int64_t> shape) {
    return Array(DType::kFloat32, std::move(shape));
  };
  EXPECT_THAT(run(zeros({5, 3}), zeros({2})).value()[0].elements<int64_t>(),
              ElementsAre(2, 2));
  EXPECT_EQ(run(zeros({1, 3}), zeros({0})).value()[0].size(), 0);
  EXPECT_THAT(run(zeros({5, 3}), Array(DType::kInt32, {2})),
              FailsWith("input w must be a float32[n], not a int32[2]"));
  for (const Array& x : {zeros({5}), zeros({5, 4}), zeros({6, 3})}) {
    EXPECT_THAT(run(x, zeros({2})),
                FailsWith("input x must be a float32[2*n + 1, 3], not"));
  }
  EXPECT_THAT(run(zeros({21, 3}), zeros({10})), FailsWith("n in [0, 8]"));
  EXPECT_THAT(run(zeros({7, 3}), zeros({3})), FailsWith("n a multiple of 2"));
  EXPECT_THAT(run(zeros({5, 3}), zeros({4})),
              FailsWith("input w must be a float32[n] with n = 2"));
  EXPECT_THAT(RunText("input x: bool[]"), FailsWith("takes 1 inputs, not 0"));
}

TEST(RandomInputsTest, FollowTheSeedAndTypicalSizes) {
  ASSERT_OK_AND_ASSIGN(const Sdfg sdfg, ParseText(R"(
    symbol n in [1, 99] typical 20
    input a: float32[n + 1]
    input b: float32[n + 1])"));
  const std::vector<Array> inputs = RandomInputs(sdfg, 1);
  EXPECT_EQ(inputs[0].TypeString(), "float32[21]");
  EXPECT_THAT(inputs[0].elements<float>(), Each(AllOf(Ge(-1), Lt(1))));
  EXPECT_NE(inputs[0], inputs[1]);
  EXPECT_EQ(inputs, RandomInputs(sdfg, 1));
  EXPECT_NE(inputs, RandomInputs(sdfg, 2));
}

TEST(InterpreterTest, AFaultEndsAWhile) {
  ASSERT_OK_AND_ASSIGN(const Sdfg sdfg, ParseText(R"(
    fault "too many trips": bool[]
    temporary trips: int64[]
    trips[] = 0
    while 0 <= trips[] {
      trips[] = min(trips[] + 1, 9)
      "too many trips"[] max= 3 < trips[]
    })"));
  EXPECT_THAT(Interpret(sdfg, {}), FailsWith("too many trips"));
}

TEST(AllCloseTest, IsStrictAboutAllButFiniteFloats) {
  const auto close = [](auto actual, auto expected) -> bool {
    return AllClose({Array::Of({}, std::vector{actual})},
                    {Array::Of({}, std::vector{expected})}, 0.1);
  };
  EXPECT_TRUE(close(9.9F, 9.0F));
  EXPECT_FALSE(close(10.1F, 9.0F));
  EXPECT_TRUE(close(NAN, NAN));
  EXPECT_FALSE(close(NAN, 0.0F));
  EXPECT_FALSE(close(0.0F, NAN));
  EXPECT_TRUE(close(INFINITY, INFINITY));
  EXPECT_FALSE(close(1e30F, INFINITY));
  EXPECT_FALSE(close(1000, 1001));
  EXPECT_FALSE(close(1.0, 1.0F));
}

}  // namespace
}  // namespace polyloom
