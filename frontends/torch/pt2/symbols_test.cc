#include "frontends/torch/pt2/symbols.h"

#include <string>

#include "gtest/gtest.h"
#include "sdfg/support/testing.h"

namespace polyloom::torch {
namespace {

// The input L['x'] has sizes [s0, 2*s1 + 1], and was traced at [16, 9].
class SymbolsTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK(symbols_.AddInput(
        "x", {{"Symbol('s0', positive=True, integer=True)", 16},
              {"Add(Mul(Integer(2), Symbol('s1')), Integer(1))", 9}}));
  }

  Symbol Get(const std::string& name) const {
    return *symbols_.Parse(name).value().AsSymbol();
  }

  Symbols symbols_;
};

TEST_F(SymbolsTest, ParsesBothSyntaxes) {
  const SymInt a = Get("s0");
  const SymInt b = Get("s1");
  EXPECT_EQ(*symbols_.Parse("FloorDiv(Add(Symbol('s0'), Integer(-3)), s1 + 1)"),
            FloorDiv(a - 3, b + 1));
  EXPECT_EQ(*symbols_.Parse("Max(Integer(1), Pow(Symbol('s1'), Integer(2)))"),
            Max(1, b * b));
  EXPECT_EQ(*symbols_.Parse("7 - s0 - 2*s1**2 // 3 % 5 + -s0**2"),
            7 - a - Mod(FloorDiv(2 * b * b, 3), 5) - a * a);
}

TEST_F(SymbolsTest, RefusesWhatItCannotParse) {
  for (const char* text :
       {"", "s0 +", "(s0", "s0 / 2", "s0 // 0", "1.5", "s0**s1", "Add()"}) {
    EXPECT_THAT(symbols_.Parse(text), FailsWith("size expression")) << text;
  }
  EXPECT_THAT(symbols_.Parse(std::string(100'000, '(')),
              FailsWith("size expression"));
  EXPECT_THAT(symbols_.Parse("Symbol('s9')"), FailsWith("no input has"));
}

TEST_F(SymbolsTest, RoundsFloatsSymbolicallyWhereThatIsExact) {
  const SymInt a = Get("s0");
  EXPECT_EQ(*symbols_.Parse("CeilToInt(IntTrueDiv(s0, 3))"), CeilDiv(a, 3));
  EXPECT_EQ(*symbols_.Parse("math.trunc(1.5*torch.sym_float(s0))"),
            FloorDiv(3 * a, 2));
  EXPECT_THAT(symbols_.Parse("math.trunc(0.3*s0)"),
              FailsWith("size expression"));
}

TEST_F(SymbolsTest, ASizeThatDependsOnDataHasItsRange) {
  ASSERT_OK(symbols_.RequireRange("u0", {0, Interval::kNoMax - 1}));
  EXPECT_EQ(Get("u0").range, (Interval{0, Interval::kNoMax}));
  EXPECT_EQ(Get("u1").range, Interval());
}

TEST_F(SymbolsTest, ADerivedSizeBoundsItsSymbol) {
  ASSERT_OK(symbols_.RequireRange("2*s1 + 1", {4, 20}));
  EXPECT_EQ(Get("s1").range, (Interval{2, 9}));
  EXPECT_EQ(Get("s1").typical, 4);
}

TEST_F(SymbolsTest, GuardsNarrowNoMoreThanTheyMust) {
  ASSERT_OK(symbols_.RequireGuard("(1 + ((-3) + L['x'].size()[0]) // 2) != 1"));
  EXPECT_EQ(Get("s0").range, (Interval{5, Interval::kNoMax}));
  ASSERT_OK(symbols_.RequireGuard("2 < s0 and 3*L['x'].size()[0] < 99"));
  EXPECT_EQ(Get("s0").range, (Interval{5, 32}));
  ASSERT_OK(symbols_.RequireGuard("(L['x'].size()[0] % 4) == 0"));
  ASSERT_OK(symbols_.RequireGuard("Eq(Mod(s1, 2), 0)"));
  EXPECT_EQ(Get("s0").divisor, 4);
  EXPECT_EQ(Get("s1").divisor, 2);
  EXPECT_TRUE(symbols_.Guards().empty());
}

TEST_F(SymbolsTest, AnEquationMayFixASizeOrItsDivisor) {
  ASSERT_OK(symbols_.RequireGuard("Eq(2*((s0 + 1)//2), s0)"));
  ASSERT_OK(symbols_.RequireGuard("Eq(s1**2 + 2*s1 + 1, 25)"));
  EXPECT_EQ(Get("s0").divisor, 2);
  EXPECT_EQ(*symbols_.Parse("s1"), 4);
  EXPECT_TRUE(symbols_.Guards().empty());
}

TEST_F(SymbolsTest, OtherGuardsAreLeftToEachCall) {
  for (const char* guard : {"s0 % 3 == 1", "s0 == 4*s1", "s0 < 2 or s0 > 9",
                            "s0 != 5", "s0 % 3 != 0", "s0*s1 < 100"}) {
    Symbols symbols = symbols_;
    ASSERT_OK(symbols.RequireGuard(guard));
    EXPECT_EQ(*symbols.Parse("s0"), Get("s0")) << guard;
    EXPECT_EQ(symbols.Guards().size(), 1) << guard;
  }
}

TEST_F(SymbolsTest, RefusesGuardsOnOtherThings) {
  for (const char* guard : {"s0", "L['y'].size()[0] > 1",
                            "L['x'].size()[2] > 1", "L['x'].stride()[0] > 1"}) {
    EXPECT_THAT(Symbols(symbols_).RequireGuard(guard), FailsWith(guard));
  }
}

}  // namespace
}  // namespace polyloom::torch
