#include "compiler/tune/recipes.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/file_lock.h"
#include "compiler/files.h"
#include "nlohmann/json.hpp"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

namespace fs = std::filesystem;
// The ordered kind finds keys by a linear search, and copies nested values by
// recursion as an object grows, so it cannot take what a user gives.
using Json = nlohmann::json;

constexpr std::string_view kFormat = "polyloom-recipes";
constexpr double kMostRatio = 2;
constexpr double kUnlike = std::numeric_limits<double>::infinity();

double Distance(const std::vector<int64_t>& a, const std::vector<int64_t>& b) {
  if (a.size() != b.size()) return kUnlike;
  double distance = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] == b[i]) continue;
    const auto least = static_cast<double>(std::min(a[i], b[i]));
    const auto most = static_cast<double>(std::max(a[i], b[i]));
    if (most > kMostRatio * least) return kUnlike;
    distance += std::log(most / least);
  }
  return distance;
}

// The library's message, without the number of its exception.
std::string_view Reason(const Json::exception& error) {
  const std::string_view message = error.what();
  return message.substr(message.find(' ') + 1);
}

absl::Status AddRecipe(const Json& entry, Recipes& recipes) try {
  const Json& sizes = entry.at("sizes");
  const auto is_size = [](const Json& size) {
    return size.is_number_unsigned() && size.get<int64_t>() >= 0;
  };
  if (!sizes.is_array() || !std::ranges::all_of(sizes, is_size)) {
    return Invalid("the sizes are not a list of whole numbers");
  }
  RecipeKey key;
  entry.at("cpu").get_to(key.cpu);
  entry.at("kind").get_to(key.kind);
  entry.at("structure").get_to(key.structure);
  sizes.get_to(key.sizes);
  Recipe& recipe = recipes[key];
  if (!entry.at("choice").is_null()) entry.at("choice").get_to(recipe.choice);
  entry.at("tried").get_to(recipe.tried);
  if (entry.contains("checked")) entry.at("checked").get_to(recipe.checked);
  if (entry.contains("dropped")) entry.at("dropped").get_to(recipe.dropped);
  return absl::OkStatus();
} catch (const Json::exception& error) {
  return Invalid(Reason(error));
}

absl::StatusOr<Recipes> FromDocument(const Json& document) {
  if (!document.contains("format") || document.at("format") != kFormat) {
    return Invalid("not a file of Polyloom's recipes");
  }
  const Json& version = document.at("version");
  if (!version.is_number_unsigned() || version == 0) {
    return Invalid("damaged: the version is not a positive whole number");
  }
  if (version > kRecipesVersion) {
    return Unsupported("has version ", version.dump(),
                       " of the recipes' format; this Polyloom reads up to ",
                       kRecipesVersion);
  }
  const Json& entries = document.at("recipes");
  if (!entries.is_array()) return Invalid("damaged: the recipes are no list");
  Recipes recipes;
  for (size_t i = 0; i < entries.size(); ++i) {
    RETURN_IF_ERROR(At(absl::StrCat("damaged at $.recipes[", i, "]"),
                       AddRecipe(entries[i], recipes)));
  }
  return recipes;
}

}  // namespace

RecipeKey KeyOf(std::string_view cpu, const Decision& decision) {
  return {std::string(cpu), decision.kind, decision.kernel.structure,
          decision.kernel.sizes};
}

std::string ChoiceFor(const Recipes& recipes, const RecipeKey& key) {
  std::string choice;
  double least = kUnlike;
  for (auto next = recipes.lower_bound({key.cpu, key.kind, key.structure});
       next != recipes.end(); ++next) {
    const auto& [cpu, kind, structure, sizes] = next->first;
    if (cpu != key.cpu || kind != key.kind || structure != key.structure) break;
    if (const double distance = Distance(sizes, key.sizes); distance < least) {
      least = distance;
      choice = next->second.choice;
    }
  }
  return choice;
}

// One recipe a line, for version control.
std::string ToJson(const Recipes& recipes) {
  std::vector<std::string> lines;
  lines.reserve(recipes.size());
  for (const auto& [key, recipe] : recipes) {
    using Ordered = nlohmann::ordered_json;
    Ordered entry = {
        {"cpu", key.cpu},
        {"kind", key.kind},
        {"structure", key.structure},
        {"sizes", key.sizes},
        {"choice", recipe.choice.empty() ? Ordered() : Ordered(recipe.choice)},
        {"tried", recipe.tried}};
    if (!recipe.checked.empty()) entry["checked"] = recipe.checked;
    if (!recipe.dropped.empty()) entry["dropped"] = recipe.dropped;
    lines.push_back("\n" + entry.dump());
  }
  return absl::StrCat(R"({"format":")", kFormat, R"(","version":)",
                      kRecipesVersion, R"(,"recipes":[)",
                      absl::StrJoin(lines, ","), "\n]}\n");
}

absl::StatusOr<Recipes> ParseRecipes(std::string_view json) try {
  // As `touch` and `mktemp` leave it.
  if (absl::StripAsciiWhitespace(json).empty()) return Recipes();
  return FromDocument(Json::parse(json));
} catch (const Json::exception& error) {
  return Invalid("damaged: ", Reason(error));
}

absl::StatusOr<Recipes> ReadRecipes(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string json, ReadFile(path));
  return At(path, ParseRecipes(json));
}

absl::Status UpdateRecipes(const std::string& path,
                           absl::FunctionRef<void(Recipes&)> edit) {
  const fs::path file = FollowLinks(path);
  std::error_code ignored;  // Taking the lock reports the same.
  fs::create_directories(file.parent_path(), ignored);
  ASSIGN_OR_RETURN(const FileLock lock, FileLock::Take(file));
  absl::StatusOr<Recipes> recipes = ReadRecipes(path);
  if (absl::IsNotFound(recipes.status())) recipes = Recipes();
  RETURN_IF_ERROR(recipes.status());
  edit(*recipes);
  return WriteFiles({{path, {ToJson(*recipes)}}});
}

}  // namespace polyloom
