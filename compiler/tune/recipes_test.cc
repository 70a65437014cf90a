#include "compiler/tune/recipes.h"

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/files.h"
#include "compiler/tune/use_recipes.h"
#include "sdfg/support/testing.h"

namespace polyloom {
namespace {

using testing::HasSubstr;

RecipeKey Tile(std::vector<int64_t> sizes, std::string cpu = "znver3") {
  return {std::move(cpu), "tile", "product", std::move(sizes)};
}

std::string NewPath() {
  return absl::StrCat(
      testing::TempDir(), "/recipes/",
      testing::UnitTest::GetInstance()->current_test_info()->name(), ".json");
}

std::string Stored(const Recipes& recipes) {
  const std::string path = NewPath();
  EXPECT_OK(UpdateRecipes(path, [&](Recipes& all) { all = recipes; }));
  return path;
}

TEST(RecipesTest, CarryOverToTheNearestSizes) {
  const Recipes recipes = {{Tile({64, 64}), {"small"}},
                           {Tile({100, 100}), {"large"}},
                           {Tile({100, 50}), {""}}};
  EXPECT_EQ(ChoiceFor(recipes, Tile({64, 64})), "small");
  EXPECT_EQ(ChoiceFor(recipes, Tile({32, 70})), "small");
  EXPECT_EQ(ChoiceFor(recipes, Tile({90, 200})), "large");
  EXPECT_EQ(ChoiceFor(recipes, Tile({100, 51})), "");
}

TEST(RecipesTest, StayWithTheirKindOfKernel) {
  const Recipes recipes = {{Tile({64, 64}), {"4x3"}}};
  for (const RecipeKey& other : {Tile({64, 129}),
                                 Tile({31, 64}),
                                 Tile({0, 64}),
                                 Tile({64}),
                                 Tile({64, 64}, "znver4"),
                                 {"znver3", "block", "product", {64, 64}},
                                 {"znver3", "tile", "stencil", {64, 64}}}) {
    EXPECT_EQ(ChoiceFor(recipes, other), "");
  }
}

TEST(RecipesTest, FormatIsStable) {
  const Recipes recipes = {{Tile({2, 3}), {"4x3", {"4x3", "6x2"}}},
                           {Tile({4}), {}}};
  const std::string json =
      R"({"format":"polyloom-recipes","version":1,"recipes":[
{"cpu":"znver3","kind":"tile","structure":"product","sizes":[2,3],"choice":"4x3","tried":["4x3","6x2"]},
{"cpu":"znver3","kind":"tile","structure":"product","sizes":[4],"choice":null,"tried":[]}
]}
)";
  EXPECT_EQ(ToJson(recipes), json);
  for (const std::string& saved :
       {json, "\xEF\xBB\xBF" + absl::StrReplaceAll(json, {{"\n", "\r\n"}})}) {
    ASSERT_OK_AND_ASSIGN(const Recipes read, ParseRecipes(saved));
    EXPECT_EQ(read, recipes);
  }
}

TEST(RecipesTest, DamagedFileIsNamedAndKept) {
  const std::string path = Stored({{Tile({2, 3}), {"4x3"}}});
  ASSERT_OK_AND_ASSIGN(const std::string good, ReadFile(path));
  const auto with = [&](std::string_view from, std::string_view to) {
    return absl::StrReplaceAll(good, {{from, to}});
  };
  const std::pair<std::string, std::string> cases[] = {
      {good.substr(0, 80), "damaged: parse error at line 2"},
      {"[1, 2]", "not a file of Polyloom's recipes"},
      {with("polyloom-recipes", "polyloom-sdfg"), "not a file of"},
      {with("\"version\":1", "\"version\":2"), "has version 2"},
      {with("\"version\":1", "\"version\":\"1\""), "damaged: the version"},
      {with("[2,3]", "[2,-3]"), "damaged at $.recipes[0]: the sizes"},
      {with("[2,3]", "[9223372036854775808]"),
       "damaged at $.recipes[0]: the sizes"},
      {with("\"4x3\"", "12"), "damaged at $.recipes[0]: type must be string"},
      {with("kind", "sort"), "damaged at $.recipes[0]: key 'kind'"}};
  for (const auto& [text, message] : cases) {
    ASSERT_OK(WriteFiles({{path, {text}}}));
    EXPECT_THAT(UpdateRecipes(path, [](Recipes& all) { all.clear(); }),
                FailsWith(absl::StrCat(path, ": ", message)));
    EXPECT_EQ(ReadFile(path).value_or(""), text);
  }
}

TEST(RecipesTest, TakesDeepAndWideDocuments) {
  constexpr int kCount = 300'000;
  std::string json = absl::StrCat(R"({"deep":)", std::string(kCount, '['),
                                  std::string(kCount, ']'));
  for (int i = 0; i < kCount; ++i) absl::StrAppend(&json, ",\"", i, "\":0");
  EXPECT_THAT(ParseRecipes(json + "}"), FailsWith("not a file of"));
}

TEST(RecipesTest, ConcurrentWritersLoseNothing) {
  const std::string path = NewPath();
  {
    std::vector<std::jthread> writers;
    writers.reserve(4);
    for (int64_t writer = 0; writer < 4; ++writer) {
      writers.emplace_back([&path, writer] {
        for (int64_t i = 0; i < 20; ++i) {
          EXPECT_OK(UpdateRecipes(
              path, [&](Recipes& all) { all[Tile({writer, i})]; }));
        }
      });
    }
  }
  ASSERT_OK_AND_ASSIGN(const Recipes all, ReadRecipes(path));
  EXPECT_EQ(all.size(), 80);
}

TEST(UseRecipesTest, FindsTheFile) {
  unsetenv("POLYLOOM_RECIPES");
  unsetenv("XDG_DATA_HOME");
  unsetenv("HOME");
  EXPECT_EQ(RecipesPath(""), "");
  setenv("HOME", "/home", 1);
  EXPECT_EQ(RecipesPath(""), "/home/.local/share/polyloom/recipes.json");
  setenv("XDG_DATA_HOME", "/data", 1);
  EXPECT_EQ(RecipesPath(""), "/data/polyloom/recipes.json");
  EXPECT_EQ(RecipesPath("none"), "");
  setenv("POLYLOOM_RECIPES", "none", 1);
  EXPECT_EQ(RecipesPath(""), "");
  EXPECT_EQ(RecipesPath("mine.json"), "mine.json");
}

void ExpectNoWarning(std::string_view text) { ADD_FAILURE() << text; }

TEST(UseRecipesTest, IdentityFollowsTheChoicesForTheCpu) {
  const auto identity = [](const Recipes& recipes) {
    CompileOptions options{.cpu = "znver3"};
    EXPECT_OK(UseRecipes(Stored(recipes), options, ExpectNoWarning));
    EXPECT_EQ(options.chooser == nullptr, options.chooser_identity.empty());
    return options.chooser_identity;
  };
  const std::string one = identity({{Tile({8}), {"a"}}});
  EXPECT_NE(one, "");
  EXPECT_NE(one, identity({{Tile({8}), {"b"}}}));
  EXPECT_EQ(one, identity({{Tile({8}), {"a", {"a", "b"}}},
                           {Tile({8}, "znver4"), {"b"}}}));
  EXPECT_EQ(identity({{Tile({8}), {""}}}), "");
}

TEST(UseRecipesTest, OnlyANamedFileHasToBeReadable) {
  const std::string path = Stored({});
  setenv("POLYLOOM_RECIPES", path.c_str(), 1);
  CompileOptions options;
  std::string warning;
  ASSERT_OK(WriteFiles({{path, {"{"}}}));
  EXPECT_OK(
      UseRecipes("", options, [&](std::string_view text) { warning = text; }));
  EXPECT_THAT(warning, HasSubstr(path + ": damaged"));
  EXPECT_THAT(UseRecipes(path, options, ExpectNoWarning), FailsWith(path));

  std::filesystem::remove(path);
  EXPECT_OK(UseRecipes("", options, ExpectNoWarning));
  EXPECT_THAT(UseRecipes(path, options, ExpectNoWarning), FailsWith(path));
}

}  // namespace
}  // namespace polyloom
