#include "compiler/tune/use_recipes.h"

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "compiler/cpu_target.h"
#include "compiler/tune/recipes.h"

namespace polyloom {
namespace {

std::string_view Variable(const char* name) {
  return absl::NullSafeStringView(std::getenv(name));
}

}  // namespace

std::string RecipesPath(std::string_view named) {
  if (named.empty()) named = Variable("POLYLOOM_RECIPES");
  if (!named.empty()) return std::string(named == "none" ? "" : named);
  std::filesystem::path data = Variable("XDG_DATA_HOME");
  if (!data.is_absolute()) {
    data = std::filesystem::path(Variable("HOME")) / ".local/share";
  }
  return data.is_absolute() ? (data / "polyloom/recipes.json").native() : "";
}

absl::Status UseRecipes(std::string_view named, CompileOptions& options,
                        absl::FunctionRef<void(std::string_view)> warn) {
  const std::string path = RecipesPath(named);
  if (path.empty()) return absl::OkStatus();
  absl::StatusOr<Recipes> all = ReadRecipes(path);
  if (!all.ok()) {
    if (!named.empty()) return all.status();
    if (!absl::IsNotFound(all.status())) {
      warn(absl::StrCat("no recipes are used: ", all.status().message()));
    }
    return absl::OkStatus();
  }

  const std::string cpu = CpuName(options.cpu);
  Recipes recipes;
  bool has_choice = false;
  for (const auto& [key, recipe] : *all) {
    if (key.cpu != cpu) continue;
    recipes[key].choice = recipe.choice;
    has_choice |= !recipe.choice.empty();
  }
  if (!has_choice || options.target != TargetKind::kOpenmp) {
    return absl::OkStatus();
  }
  options.chooser_identity = ToJson(recipes);
  // Options are often copied.
  options.chooser = [cpu, shared = std::make_shared<const Recipes>(
                              std::move(recipes))](const Decision& decision) {
    return ChoiceFor(*shared, KeyOf(cpu, decision));
  };
  return absl::OkStatus();
}

}  // namespace polyloom
