// Every operation on every type, as scalars and as vectors, on all pairs of
// awkward values.

#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "sdfg/sdfg.h"
#include "tests/codegen/testing.h"

namespace polyloom {
namespace {

using enum ScalarOp;

constexpr int64_t kValues = 32;
constexpr int64_t kPairs = kValues * kValues;

template <typename T>
std::vector<T> AwkwardValues() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values = {T{0}, T{1}, Limits::lowest(), Limits::max()};
  const auto add = [&](auto... more) {
    (values.push_back(static_cast<T>(more)), ...);
  };
  if constexpr (std::is_floating_point_v<T>) {
    add(-0.0, NAN, INFINITY, -INFINITY, Limits::denorm_min(), Limits::min());
    add(-1, 0.1, 0.5, -0.5, 1.5, 2.5, -2.5, 3, 100, -0.99);
    // The edges of the integer types.
    add(127.9, -128.9, 255.5, -32768.5, 65535.5, -0x1p31, 0x1p31, 0x1p32 - 256,
        -0x1p63, 0x1p63, 0x1p64 - 0x1p40, 0x1p24 + 1);
  } else {
    add(Limits::lowest() + 1, Limits::max() - 1, Limits::max() / 2 + 1);
    add(-1, -2, 2, 3, -3, 7, -7, 8, 15, 16, 31, 32, 33, 63, 64, 65, 100, -100);
    add(0x5555555555555555, 0x7f800000, 0x80, 0xffff, 0x1000001, 0x100000001,
        0x20000000000001);
  }
  return values;
}

class OperationsTest
    : public testing::TestWithParam<std::tuple<DType, int64_t>> {
 protected:
  Scalar Input(const std::string& name, int64_t period) {
    const ContainerId id = sdfg_.Add({name, dtype_, {kPairs}, Role::kInput});
    inputs_.push_back(Dispatch(dtype_, [&]<typename T>(T) {
      const auto values =
          AwkwardValues<std::conditional_t<HalfType<T>, float, T>>();
      std::vector<T> elements;
      elements.reserve(kPairs);
      for (int64_t i = 0; i < kPairs; ++i) {
        elements.push_back(static_cast<T>(values.at(i / period % kValues)));
      }
      return Array::Of<T>({kPairs}, elements);
    }));
    return Scalar::Read({id, {lanes_ * SymInt(block_) + lane_}}, dtype_);
  }

  void Output(const std::string& name, const Scalar& value) {
    const ContainerId id =
        sdfg_.Add({name, value.dtype(), {kPairs}, Role::kOutput});
    const Tasklet store = {{id, {lanes_ * SymInt(block_) + lane_}}, value};
    sdfg_.body.push_back({Map{
        {{block_, 0, kPairs / lanes_}, {lane_, 0, lanes_, Schedule::kVector}},
        {{store}}}});
  }

  // Does nothing if `op` is not defined on the operands.
  void TryOutput(const std::string& name, ScalarOp op,
                 const std::vector<Scalar>& operands, DType target = {}) {
    const auto value = Scalar::TryApply(op, operands, target);
    if (value.ok()) Output(absl::StrCat(Name(op), " ", name), *value);
  }

  const DType dtype_ = std::get<0>(GetParam());
  const int64_t lanes_ = std::get<1>(GetParam());
  const Symbol block_ = MakeIterator("block", 0, kPairs / lanes_);
  const Symbol lane_ = MakeIterator("lane", 0, lanes_);
  Sdfg sdfg_;
  std::vector<Array> inputs_;
};

// `x` where its cast to `target` is specified, and 0 elsewhere.
Scalar Castable(const Scalar& x, DType target) {
  if (!IsFloat(x.dtype()) || !IsInteger(target)) return x;
  if (IsHalf(x.dtype())) return Castable(Cast(x, DType::kFloat32), target);
  const int bits = 8 * static_cast<int>(ByteSize(target));
  const double end = std::ldexp(1.0, IsSigned(target) ? bits - 1 : bits);
  const Scalar lowest = LiteralLike(x, IsSigned(target) ? -end : 0);
  const Scalar fits = Scalar::Apply(
      kAnd, {Scalar::Apply(kLe, {lowest, Scalar::Apply(kCeil, {x})}),
             Scalar::Apply(kLt, {x, LiteralLike(x, end)})});
  return Select(fits, x, LiteralLike(x, 0));
}

TEST_P(OperationsTest, MatchTheInterpreter) {
  const Scalar a = Input("a", 1);
  const Scalar b = Input("b", kValues);
  // The same in all lanes.
  const Scalar uniform = Substitute(b, {{lane_.name, 0}});
  for (int i = static_cast<int>(kNeg); i < static_cast<int>(kSelect); ++i) {
    const auto op = static_cast<ScalarOp>(i);
    if (op == kDotHalves) continue;
    TryOutput("a", op, {a});
    TryOutput("a b", op, {a, b});
    TryOutput("uniform a", op, {uniform, a});
  }
  if (dtype_ == DType::kInt8) {
    // Its instructions round and flush in ways of their own, so these are
    // exact.
    const auto word = [](const Scalar& low, const Scalar& high) {
      return Scalar::Apply(
          kJoin, {Cast(low, DType::kBfloat16), Cast(high, DType::kBfloat16)});
    };
    const Scalar dot =
        Scalar::Apply(kDotHalves, {word(a, b), word(uniform, a)});
    Output("dot of halves", dot + LiteralLike(dot, 1));
  }
  const Scalar less = Scalar::Apply(kLt, {a, b});
  Output("select", Select(less, a, b));
  Output("select uniform", Select(less, uniform, LiteralLike(a, 1)));
  Output("uniform select", Select(Cast(uniform, DType::kBool), a, uniform));
  for (int i = 0; i < kDTypeCount; ++i) {
    const auto target = static_cast<DType>(i);
    const std::string name(Name(target));
    TryOutput(name, kCast, {Castable(a, target)}, target);
    TryOutput(name, kBitcast, {a}, target);
  }
  // The first 8 values have the extremes, both zeros, NaN and the infinities.
  for (int64_t i = 0; i < (lanes_ == 1 ? kValues : 8); ++i) {
    const Scalar literal = Scalar::Of(inputs_[0].At(i));
    Output("literal", literal);
    if (i >= 8 || !IsFloat(dtype_)) continue;
    for (const ScalarOp op : {kMin, kMax}) {
      TryOutput("a literal", op, {a, literal});
      TryOutput("literal a", op, {literal, a});
    }
  }
  EXPECT_TRUE(MatchesInterpreter(sdfg_, inputs_));
}

// Every half, and the float32s at and around the tie behind each.
TEST(HalfTest, ConvertsEveryValueAsTheInterpreterDoes) {
  const Sdfg sdfg = Parse(R"(
    output exact: float32[2, 65536]
    output half: float16[65536, 3]
    output brain: bfloat16[65536, 3]
    map i in 0:65536 {
      exact[0, i] = float32(bitcast(uint16(index(i)), float16))
      exact[1, i] = float32(bitcast(uint16(index(i)), bfloat16))
    }
    map i in 0:65536, j in 0:3 {
      $0 = float32(bitcast(uint16(index(i)), float16))
      $1 = float32(bitcast(uint16(index(i + 1)), float16))
      $2 = bitcast(($0 + $1) * 0.5, uint32) + uint32(index(j - 1))
      half[i, j] = float16(bitcast($2, float32))
      brain[i, j] = bfloat16(bitcast(uint32(index(65536*i + 32767 + j)), float32))
    })");
  EXPECT_TRUE(MatchesInterpreter(sdfg));
}

std::string CaseName(
    const testing::TestParamInfo<OperationsTest::ParamType>& info) {
  const auto [dtype, lanes] = info.param;
  return absl::StrCat(Name(dtype), "x", lanes);
}

INSTANTIATE_TEST_SUITE_P(
    AllTypes, OperationsTest,
    testing::Combine(testing::Values(DType::kBool, DType::kInt8, DType::kInt16,
                                     DType::kInt32, DType::kInt64,
                                     DType::kUint8, DType::kUint16,
                                     DType::kUint32, DType::kUint64,
                                     DType::kFloat32, DType::kFloat64,
                                     DType::kFloat16, DType::kBfloat16),
                     testing::Values(1, 8)),
    CaseName);

INSTANTIATE_TEST_SUITE_P(ExtremeWidths, OperationsTest,
                         testing::Combine(testing::Values(DType::kBool,
                                                          DType::kInt8,
                                                          DType::kFloat32),
                                          testing::Values(2, 64)),
                         CaseName);

}  // namespace
}  // namespace polyloom
