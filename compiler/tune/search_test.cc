#include "compiler/tune/search.h"

#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/tune/recipes.h"
#include "sdfg/support/testing.h"

namespace polyloom {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Picks = std::vector<std::string>;

// A made-up program and clock. Each layer is a kernel with one decision.
class SearchTest : public testing::Test {
 protected:
  static Decision DecisionOf(int64_t layer) {
    return {"tile",
            {"product", {100 + layer}, {{"model.py", layer}}},
            {"a", "b", "c"}};
  }

  absl::StatusOr<Variant> Build(const Chooser& chooser) {
    now_ += 10;
    ++builds_;
    Picks picks;
    Variant variant;
    for (int64_t i = 0; i < std::ssize(layers_); ++i) {
      picks.push_back(chooser(DecisionOf(i)));
      variant.kernels.push_back({picks.back(), DecisionOf(i).kernel.locations});
    }
    if (is_wrong_(picks)) return Invalid("wrong results");
    variant.time = [this, picks]() -> absl::StatusOr<std::vector<double>> {
      if (builds_ >= interrupted_build_) return absl::CancelledError("stop");
      std::vector<double> seconds;
      for (const std::string& pick : picks) {
        const double luck = static_cast<double>(random_() % 1000) / 1000;
        seconds.push_back(0.001 * layers_[seconds.size()].at(pick) *
                          (1 + noise_ * luck));
      }
      side_effect_(picks, seconds);
      for (const double part : seconds) now_ += part;
      return seconds;
    };
    return variant;
  }

  absl::StatusOr<Tally> Tune(double seconds = 1000) {
    return Search([this](const Chooser& chooser) { return Build(chooser); },
                  {.recipes_path = path_,
                   .cpu = "cpu",
                   .seconds = seconds,
                   .clock = [this] { return now_; },
                   .rejected =
                       [this](const Change& change, const absl::Status&) {
                         rejected_.push_back(absl::StrCat(
                             change.decision.kernel.sizes[0], change.to));
                       }});
  }

  // What a compilation would now replay.
  Picks Stored() const {
    const Recipes recipes = ReadRecipes(path_).value();
    Picks picks;
    for (int64_t i = 0; i < std::ssize(layers_); ++i) {
      picks.push_back(ChoiceFor(recipes, KeyOf("cpu", DecisionOf(i))));
    }
    return picks;
  }

  const std::string path_ = absl::StrCat(
      testing::TempDir(), "/search/",
      testing::UnitTest::GetInstance()->current_test_info()->name());
  // The milliseconds of each candidate.
  std::vector<std::map<std::string, double>> layers_ = {
      {{"a", 10}, {"b", 8}, {"c", 9}},
      {{"a", 10}, {"b", 12}, {"c", 11}},
      {{"a", 10}, {"b", 8}, {"c", 5}}};
  double noise_ = 0;
  std::function<bool(const Picks&)> is_wrong_ = [](const Picks&) {
    return false;
  };
  std::function<void(const Picks&, std::vector<double>&)> side_effect_ =
      [](const Picks&, std::vector<double>&) {};
  int interrupted_build_ = 1000;

  double now_ = 0;
  int builds_ = 0;
  Picks rejected_;
  std::mt19937_64 random_{1};  // NOLINT: a test should not vary.
};

TEST_F(SearchTest, FindsTheBestOfEachKernelInFewBuilds) {
  ASSERT_OK_AND_ASSIGN(const Tally tally, Tune());
  EXPECT_THAT(Stored(), ElementsAre("b", "", "c"));
  EXPECT_EQ(tally.decisions, 3);
  EXPECT_EQ(tally.tried, 6);
  EXPECT_EQ(tally.wins, 3);
  EXPECT_EQ(tally.untried, 0);
  EXPECT_NEAR(tally.speedup, 30.0 / 23, 1e-9);
  EXPECT_EQ(builds_, 5);
}

TEST_F(SearchTest, NoiseDoesNotWin) {
  layers_.assign(200, {{"a", 10}, {"b", 10}, {"c", 9.8}});
  noise_ = 0.5;
  ASSERT_OK_AND_ASSIGN(const Tally tally, Tune());
  EXPECT_EQ(tally.tried, 400);
  EXPECT_EQ(tally.wins, 0);
}

TEST_F(SearchTest, ClearGainWinsThroughNoise) {
  noise_ = 0.2;
  ASSERT_OK(Tune());
  EXPECT_EQ(Stored()[1], "");
  EXPECT_EQ(Stored()[2], "c");
}

TEST_F(SearchTest, MachineThatSpeedsUpDoesNotWin) {
  layers_.assign(3, {{"a", 10}, {"b", 10}, {"c", 10}});
  double pace = 1;
  side_effect_ = [&](const Picks&, std::vector<double>& seconds) {
    pace *= 0.97;
    for (double& part : seconds) part *= pace;
  };
  ASSERT_OK(Tune());
  EXPECT_THAT(Stored(), ElementsAre("", "", ""));
}

TEST_F(SearchTest, WrongCandidateIsFoundAndRejected) {
  is_wrong_ = [](const Picks& picks) { return picks[2] == "c"; };
  layers_[0]["c"] = 4;
  ASSERT_OK(Tune());
  EXPECT_THAT(Stored(), ElementsAre("c", "", "b"));
  EXPECT_THAT(rejected_, ElementsAre("102c"));
}

TEST_F(SearchTest, GainAtTheCostOfOtherKernelsDoesNotWin) {
  side_effect_ = [](const Picks& picks, std::vector<double>& seconds) {
    if (picks[0] != "a") seconds[1] *= 2;
  };
  ASSERT_OK(Tune());
  EXPECT_THAT(Stored(), ElementsAre("", "", "c"));
  EXPECT_THAT(rejected_, IsEmpty());
}

TEST_F(SearchTest, InterruptedRunKeepsItsWins) {
  interrupted_build_ = 4;
  EXPECT_THAT(Tune(), FailsWith("stop"));
  EXPECT_THAT(Stored(), ElementsAre("b", "", "b"));
}

TEST_F(SearchTest, KeepsToItsBudgetAndGoesOnNextTime) {
  ASSERT_OK_AND_ASSIGN(const Tally first, Tune(40));
  EXPECT_LE(now_, 40);
  EXPECT_EQ(first.untried, 3);
  EXPECT_THAT(Stored(), ElementsAre("b", "", "b"));
  ASSERT_OK_AND_ASSIGN(const Tally second, Tune(40));
  EXPECT_EQ(second.untried, 0);
  EXPECT_THAT(Stored(), ElementsAre("b", "", "c"));
}

TEST_F(SearchTest, DefaultWinsBackFromARecipeThatCarriedOverBadly) {
  ASSERT_OK(UpdateRecipes(path_, [](Recipes& all) {
    all[KeyOf("cpu", DecisionOf(50))].choice = "b";
  }));
  EXPECT_THAT(Stored(), ElementsAre("b", "b", "b"));
  ASSERT_OK(Tune());
  EXPECT_THAT(Stored(), ElementsAre("b", "", "c"));
}

TEST_F(SearchTest, KeepsWhatAnotherRunStoresMeanwhile) {
  is_wrong_ = [&](const Picks&) {
    if (builds_ != 2) return false;
    return !UpdateRecipes(path_, [](Recipes& all) {
              all[KeyOf("cpu", DecisionOf(1))].choice = "c";
            }).ok();
  };
  ASSERT_OK(Tune());
  EXPECT_THAT(Stored(), ElementsAre("b", "c", "c"));
}

}  // namespace
}  // namespace polyloom
