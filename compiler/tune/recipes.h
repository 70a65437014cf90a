#ifndef POLYLOOM_COMPILER_TUNE_RECIPES_H_
#define POLYLOOM_COMPILER_TUNE_RECIPES_H_

// What `polyloom tune` has found. docs/tuning.md describes the file.

#include <compare>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "passes/choices.h"

namespace polyloom {

inline constexpr int kRecipesVersion = 1;

struct RecipeKey {
  std::string cpu;  // Or the label of a GPU.
  std::string kind;
  std::string structure;
  std::vector<int64_t> sizes;

  auto operator<=>(const RecipeKey&) const = default;
};

RecipeKey KeyOf(std::string_view cpu, const Decision& decision);

struct Recipe {
  // A candidate's name. Empty stands for the default, whichever that may be.
  std::string choice;
  // The candidates that have been measured, so that a later run goes on.
  std::set<std::string> tried;
  // For a GPU: the fingerprints of the kernels that have passed a check, and
  // why candidates have failed one.
  std::set<std::string> checked;
  std::map<std::string, std::string> dropped;

  bool operator==(const Recipe&) const = default;
};

using Recipes = std::map<RecipeKey, Recipe>;

// The choice of the recipe for `key`. Without one, that of the recipe which
// differs least from it, and only in sizes of half to twice its own.
std::string ChoiceFor(const Recipes& recipes, const RecipeKey& key);

std::string ToJson(const Recipes& recipes);
absl::StatusOr<Recipes> ParseRecipes(std::string_view json);

// The error names the file, and is kNotFound if there is none.
absl::StatusOr<Recipes> ReadRecipes(const std::string& path);

// Reads the file if there is one, lets `edit` change its recipes, and replaces
// it in one step. Processes that do so take turns. A file that cannot be read
// stays as it is.
absl::Status UpdateRecipes(const std::string& path,
                           absl::FunctionRef<void(Recipes&)> edit);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_TUNE_RECIPES_H_
