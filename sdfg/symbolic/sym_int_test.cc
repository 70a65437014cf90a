#include "sdfg/symbolic/sym_int.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sdfg/support/testing.h"
#include "sdfg/symbolic/predicate.h"

namespace polyloom {
namespace {

using ::testing::ElementsAre;

constexpr int64_t kMin = std::numeric_limits<int64_t>::min();
constexpr int64_t kMax = std::numeric_limits<int64_t>::max();

SymInt In(const char* name, int64_t min, int64_t max, int64_t divisor = 1) {
  return Symbol{name, {min, max}, divisor};
}

TEST(SymIntTest, FormulasThatDoubleEndAsInvalid) {
  const SymInt n = In("n", 0, kMax);
  SymInt product = 1;
  SymInt power = n;
  SymInt folded = n;
  for (int i = 1; i <= 64; ++i) {
    product = product * (Mod(n, i + 1) + 1);
    power = power * power;
    folded = Max(folded - i, i - folded);
    EXPECT_EQ(product.valid(), i <= 10);
    EXPECT_EQ(power.valid(), i <= 8);
    EXPECT_EQ(folded.valid(), i <= 14);
  }
}

TEST(SymIntTest, ArithmeticGivesExpressionAndBounds) {
  const SymInt a = In("a", 4, 9);
  const SymInt b = In("b", 1, 8);
  const auto describe = [](const SymInt& value) {
    return absl::StrCat(value, " in ", value.Bounds().ToString());
  };
  EXPECT_EQ(describe(a + b), "a + b in [5, 17]");
  EXPECT_EQ(describe(a - b), "a - b in [-4, 8]");
  EXPECT_EQ(describe(a * b), "a*b in [4, 72]");
  EXPECT_EQ(describe(FloorDiv(a, b)), "a // b in [0, 9]");
  EXPECT_EQ(describe(In("n", 0, kMax) * -2), "-2*n in [-inf, 0]");
  EXPECT_EQ(a - SymInt(a), 0);
  EXPECT_EQ((a + b) * (a - b), a * a - b * b);
}

TEST(SymIntTest, DivisionRoundsDown) {
  EXPECT_EQ(FloorDiv(SymInt(-7), 2), -4);
  EXPECT_EQ(FloorDiv(SymInt(7), -2), -4);
  EXPECT_EQ(FloorDiv(SymInt(-7), -2), 3);
  EXPECT_EQ(Mod(SymInt(-7), 2), 1);
  EXPECT_EQ(Mod(SymInt(7), -2), -1);
  EXPECT_EQ(CeilDiv(7, 2), 4);
  EXPECT_EQ(CeilDiv(7, -2), -3);
}

TEST(SymIntTest, UndoesTilingAndReshaping) {
  const SymInt i = In("i", 0, 99);
  const SymInt j = In("j", 0, 7);
  const SymInt n = In("n", 8, 64, 8);
  EXPECT_EQ(FloorDiv(8 * i + j, 8), i);
  EXPECT_EQ(Mod(8 * i + j, 8), j);
  EXPECT_EQ(FloorDiv(8 * i + j, 16), FloorDiv(i, 2));
  EXPECT_EQ(FloorDiv(FloorDiv(i, 3), 5), FloorDiv(i, 15));
  EXPECT_EQ(6 * FloorDiv(i, 6) + Mod(i, 6), i);
  EXPECT_EQ(FloorDiv(n * i, n), i);
  EXPECT_EQ(j * n * FloorDiv(i, n) + j * Mod(i, n), j * i);
  EXPECT_NE(j * FloorDiv(i, j) + Mod(i, j), i);  // j may be 0.
  EXPECT_NE(n * FloorDiv(i, n) + 2 * Mod(i, n), 2 * i);
  EXPECT_EQ(Mod(n, 4), 0);
  EXPECT_EQ(Mod(n + Mod(n, 48), 16), 0);
  EXPECT_EQ(Min(j, n), j);
  EXPECT_EQ(Max(i + 1, i), i + 1);
}

TEST(SymIntTest, OverflowAndDivisionByZeroStayInvalid) {
  const SymInt n = In("n", 0, 9);
  for (const SymInt& value :
       {SymInt(kMax) + 1, -SymInt(kMin), n * kMax * 2, n * kMax + n,
        FloorDiv(SymInt(kMin), -1), FloorDiv(n, 0), Mod(n, 0),
        Substitute(n * kMax, {{"n", 2}})}) {
    for (const SymInt& derived : {value, value * 0, value - SymInt(value),
                                  Min(value, 1), Mod(value, 1)}) {
      EXPECT_FALSE(derived.valid());
      EXPECT_EQ(derived.AsConstant(), std::nullopt);
    }
  }
}

TEST(SymIntTest, BoundsWidenInsteadOfOverflowing) {
  const SymInt big = In("big", 1, kMax / 2);
  EXPECT_EQ((big * big * big).Bounds(), (Interval{1, Interval::kNoMax}));
  EXPECT_EQ((big * big - In("m", 0, kMax)).Bounds(), Interval());
}

TEST(SymIntTest, AnswersQuestionsAboutSymbols) {
  const SymInt i = In("i", 0, 9);
  const SymInt n = Symbol{"n", {1, 64}, 1, 7};
  const SymInt value = 3 * i + FloorDiv(n, 2);
  EXPECT_THAT(SymbolsOf(value), ElementsAre(*i.AsSymbol(), *n.AsSymbol()));
  EXPECT_EQ(Coefficient(value, "i"), 3);
  EXPECT_EQ(Coefficient(value, "k"), 0);
  EXPECT_EQ(Coefficient(value, "n"), std::nullopt);
  EXPECT_EQ(Substitute(i - n, {{"i", n}, {"n", i}}), n - i);
  EXPECT_EQ(Typical(2 * n + In("m", 0, 50, 8)), 14 + 48);
  EXPECT_EQ(MakeIterator("k", i, n).range, (Interval{0, 63}));
}

TEST(SymIntTest, RefusesDimensionsThatCanNeverBeValid) {
  EXPECT_THAT(MakeDimension({"n", {-5, -1}}), FailsWith("n can never be"));
  EXPECT_THAT(MakeDimension({"n", {9, 4}}), FailsWith("never be valid"));
  EXPECT_THAT(MakeDimension({"n", {5, 7}, 4}), FailsWith("multiple of 4"));
  EXPECT_THAT(MakeDimension({"n", {1, 8}, 1, 9}), FailsWith("typical"));
  EXPECT_EQ(MakeDimension({"n", {-5, 8}}).value().range, (Interval{0, 8}));
  EXPECT_THAT(CheckDimension(In("n", 1, 3) - 4), FailsWith("negative"));
  EXPECT_OK(CheckDimension(In("n", 1, 4) - 4));
}

TEST(PredicateTest, KeepsOnlyWhatRangesLeaveOpen) {
  const SymInt i = In("i", 0, 9);
  EXPECT_TRUE(InRange(i, 0, 10).always());
  EXPECT_TRUE(Less(i, 0).never());
  const Predicate inner = InRange(i, 1, 9) && LessEqual(1, i);
  EXPECT_EQ(inner.ToString(), "i - 1 >= 0 && -i + 8 >= 0");
  EXPECT_TRUE(Substitute(inner, {{"i", 8}}).always());
  EXPECT_TRUE(Substitute(inner, {{"i", 9}}).never());
}

// Builds random expressions, and computes their values at some points on the
// way, without the simplifier.
class Fuzzer {
 public:
  static constexpr size_t kPoints = 8;

  struct Sample {
    SymInt expression;
    std::string source;
    // Nothing where it divides by zero or grows very large.
    std::array<std::optional<int64_t>, kPoints> values;
  };

  explicit Fuzzer(uint64_t seed) : random_(seed) {
    for (const char* name : {"a", "b", "c"}) {
      const int64_t divisor = OneOf({1, 1, 1, 2, 4});
      const int64_t min = OneOf({0, 0, 1, 2, -3, -12});
      const int64_t max = min + OneOf({1, 3, 7, 15, 100});
      Symbol symbol{name, {min * divisor, max * divisor}, divisor};
      if (Between(0, 7) == 0) symbol.range.max = Interval::kNoMax;
      if (Between(0, 15) == 0) symbol.range.min = Interval::kNoMin;
      Sample sample{symbol, name, {}};
      for (size_t p = 0; p < kPoints; ++p) {
        sample.values[p] =
            divisor * OneOf({min, max, Between(min, max), Between(min, max)});
        points_[p][name] = *sample.values[p];
      }
      pool_.push_back(sample);
    }
  }

  const Bindings& point(size_t p) const { return points_[p]; }

  // Reuses earlier samples, so that terms meet their like and cancel.
  Sample Next() {
    const Sample a = pool_[Between(0, std::ssize(pool_) - 1)];
    const Sample b = Between(0, 1) == 0
                         ? Constant(OneOf({-4, -1, 1, 2, 3, 4, 6, 8, 12}))
                         : pool_[Between(0, std::ssize(pool_) - 1)];
    const char op = "++-**//%%r<>"[Between(0, 11)];
    Sample result{
        Apply(op, a.expression, b.expression),
        absl::StrCat("(", a.source, std::string(1, op), b.source, ")"),
        {}};
    for (size_t p = 0; p < kPoints; ++p) {
      if (a.values[p] && b.values[p]) {
        result.values[p] = Evaluate(op, *a.values[p], *b.values[p]);
      }
    }
    if (result.source.size() < 60) pool_.push_back(result);
    return result;
  }

 private:
  int64_t Between(int64_t min, int64_t max) {
    return min + static_cast<int64_t>(random_() % (max - min + 1));
  }
  int64_t OneOf(const std::vector<int64_t>& choices) {
    return choices[Between(0, std::ssize(choices) - 1)];
  }

  static Sample Constant(int64_t value) {
    Sample sample{value, absl::StrCat(value), {}};
    sample.values.fill(value);
    return sample;
  }

  // 'r' takes `a` apart by `b`, and puts it back together.
  static SymInt Apply(char op, const SymInt& a, const SymInt& b) {
    if (op == '+' || op == '-') return op == '+' ? a + b : a - b;
    if (op == '<' || op == '>') return op == '<' ? Min(a, b) : Max(a, b);
    if (op == '/' || op == '%') return op == '/' ? FloorDiv(a, b) : Mod(a, b);
    return op == '*' ? a * b : b * FloorDiv(a, b) + Mod(a, b);
  }

  static std::optional<int64_t> Evaluate(char op, int64_t a, int64_t b) {
    if (std::max({a, -a, b, -b}) > 1000000) return std::nullopt;
    if (op == '+' || op == '-') return op == '+' ? a + b : a - b;
    if (op == '<' || op == '>') return (a < b) == (op == '<') ? a : b;
    if (op == '*') return a * b;
    if (b == 0) return std::nullopt;
    int64_t quotient = a / b;
    if (b > 0 ? quotient * b > a : quotient * b < a) --quotient;
    if (op == '/') return quotient;
    return op == '%' ? a - (quotient * b) : a;
  }

  std::mt19937_64 random_;
  std::array<Bindings, kPoints> points_;
  std::vector<Sample> pool_;
};

// What a reader of stored expressions does.
SymInt Rebuild(const SymInt& value) {
  SymInt sum = value.constant_term();
  for (const Term& term : value.terms()) {
    SymInt product = term.coefficient;
    for (const auto& atom : term.factors) {
      product = product * (atom->kind == Atom::Kind::kSymbol
                               ? atom->symbol
                               : Apply(atom->kind, Rebuild(atom->lhs),
                                       Rebuild(atom->rhs)));
    }
    sum = sum + product;
  }
  return sum;
}

TEST(SymIntTest, SimplifierAgreesWithEvaluation) {
  int64_t compared = 0;
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    Fuzzer fuzzer(seed);
    for (int i = 0; i < 40; ++i) {
      const auto [expression, source, values] = fuzzer.Next();
      SCOPED_TRACE(absl::StrCat(seed, ": ", source, " became ", expression));
      if (expression.valid()) ASSERT_EQ(Rebuild(expression), expression);
      for (size_t p = 0; p < Fuzzer::kPoints; ++p) {
        if (!values[p]) continue;
        ASSERT_EQ(Substitute(expression, fuzzer.point(p)), *values[p]);
        ASSERT_TRUE(expression.Bounds().Contains(*values[p]));
        ++compared;
      }
    }
  }
  EXPECT_GT(compared, 500000);
}

}  // namespace
}  // namespace polyloom
