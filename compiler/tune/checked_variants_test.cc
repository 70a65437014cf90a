#include "compiler/tune/checked_variants.h"

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/tune/recipes.h"
#include "compiler/tune/search.h"
#include "compiler/tune/use_recipes.h"
#include "passes/testing.h"

namespace polyloom {
namespace {

Sdfg Pointwise(std::string_view formula) {
  return Parse(absl::StrCat(R"(
    input x: float32[64]
    output y: float32[64]
    map i in 0:64 {
      y[i] = )",
                            formula, "\n}"));
}

// The verdict on `variant` as a build of `formula`.
absl::Status Verdict(std::string_view formula, std::string_view variant,
                     FloatMode mode = FloatMode::kRelaxed) {
  const CompileOptions options{.float_mode = mode};
  const Sdfg sdfg = Pointwise(formula);
  ASSIGN_OR_RETURN(const Program plain, Program::Compile(sdfg, options));
  ASSIGN_OR_RETURN(const Reference reference,
                   Reference::Of(sdfg, options, plain, plain.RandomInputs(1)));
  ASSIGN_OR_RETURN(const Program other,
                   Program::Compile(Pointwise(variant), options));
  return reference.Check(other);
}

TEST(ReferenceTest, AllowsRoundingAndNoMore) {
  EXPECT_OK(Verdict("x[i] / 3.0", "x[i] * 0.33333334"));
  EXPECT_THAT(Verdict("x[i] / 3.0", "x[i] * 0.33333"),
              FailsWith("an error of"));
  EXPECT_THAT(Verdict("x[i]", "x[i] * (x[i] / x[i - 1 | i >= 1])"),
              FailsWith("1 elements of a result differ"));
}

TEST(ReferenceTest, StrictAllowsNothing) {
  EXPECT_THAT(Verdict("x[i] / 3.0", "x[i] * 0.33333334", FloatMode::kStrict),
              FailsWith("where 0 is allowed"));
}

TEST(ReferenceTest, RefusesResultsThatWouldLetAnythingPass) {
  EXPECT_THAT(Verdict("sqrt(x[i] - 2.0)", "x[i]"),
              FailsWith("NaN or infinite"));
  EXPECT_THAT(Verdict("(x[i] + 1e8) - 1e8", "x[i]"),
              FailsWith("rounding changes a result"));
}

Sdfg Product(int n) {
  const std::string type = absl::StrCat(": float32[", n, ", ", n, "]\n");
  return Parse(absl::StrCat("input a", type, "input b", type, "inout c", type,
                            "loop i in 0:", n, " step 1 {\nloop j in 0:", n,
                            " step 1 {\nloop k in 0:", n, R"( step 1 {
      c[i, j] = c[i, j] + a[i, k] * b[k, j]
    }
    }
    })"));
}

// Real builds and checks, but a clock by which one candidate is the fastest.
TEST(TuneTest, RecipeCarriesOverToAnotherProgram) {
  const std::string path = testing::TempDir() + "/carried.json";
  CompileOptions options{.cpu = "x86-64"};
  const BuildVariant checked = CheckedVariants(
      Product(48), options,
      [](const Program& program) { return program.RandomInputs(1); });
  Decision favoured;
  const auto build = [&](const Chooser& chooser) -> absl::StatusOr<Variant> {
    double seconds = 2;
    // Only one decision is shown to the search, to keep the test short.
    ASSIGN_OR_RETURN(Variant variant, checked([&](const Decision& decision) {
                       if (decision.kind != "register tile")
                         return std::string();
                       favoured = decision;
                       favoured.candidates.resize(2);
                       std::string answer = chooser(favoured);
                       if (answer == favoured.candidates[1]) seconds = 1;
                       return answer;
                     }));
    variant.time = [times = std::vector(variant.kernels.size(), seconds)] {
      return times;
    };
    return variant;
  };
  ASSERT_OK_AND_ASSIGN(const Tally tally, Search(build, {path, options.cpu, 1,
                                                         [] { return 0.0; }}));
  EXPECT_EQ(tally.wins, 1);

  const auto text = [&](int n, const CompileOptions& with) {
    return ToText(Optimize(Product(n), with).value());
  };
  CompileOptions by_hand = options;
  by_hand.chooser = [&](const Decision& decision) {
    return decision.kind == favoured.kind ? favoured.candidates[1] : "";
  };
  CompileOptions tuned = options;
  ASSERT_OK(UseRecipes(path, tuned, [](std::string_view) {}));
  EXPECT_EQ(text(96, tuned), text(96, by_hand));
  EXPECT_NE(text(96, tuned), text(96, options));
  EXPECT_EQ(text(97, tuned), text(97, options));
}

}  // namespace
}  // namespace polyloom
