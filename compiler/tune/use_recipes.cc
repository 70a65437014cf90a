#include "compiler/tune/use_recipes.h"

#include <cstdlib>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "compiler/cpu_target.h"
#include "compiler/cuda/gpu.h"
#include "compiler/device/referee.h"
#include "compiler/tune/recipes.h"

namespace polyloom {
namespace {

std::string_view Variable(const char* name) {
  return absl::NullSafeStringView(std::getenv(name));
}

void UseOnCpu(const Recipes& all, CompileOptions& options) {
  const std::string cpu = CpuName(options.cpu);
  Recipes recipes;
  bool has_choice = false;
  for (const auto& [key, recipe] : all) {
    if (key.cpu != cpu) continue;
    recipes[key].choice = recipe.choice;
    has_choice |= !recipe.choice.empty();
  }
  if (!has_choice) return;
  options.chooser_identity = ToJson(recipes);
  // Options are often copied.
  options.chooser = [cpu, shared = std::make_shared<const Recipes>(
                              std::move(recipes))](const Decision& decision) {
    return ChoiceFor(*shared, KeyOf(cpu, decision));
  };
}

// The first GPU of that architecture that has recipes, or else empty.
std::string LabelFor(std::string_view gpu, const Recipes& recipes) {
  const std::string end =
      Device{.architecture = ArchitectureOf(gpu).value_or(0)}.Label();
  for (const auto& [key, recipe] : recipes) {
    if (key.cpu.ends_with(end)) return key.cpu;
  }
  return "";
}

// To name a file is to vouch for another machine's verdicts.
void UseOnGpu(Recipes recipes, const std::string& path, bool is_named,
              Measuring measuring, CompileOptions& options) {
  if (recipes.empty() && measuring == Measuring::kNever) return;
  const absl::StatusOr<Device> device = DeviceFor(options.gpu);
  const std::string label = device.ok() ? device->Label()
                            : is_named  ? LabelFor(options.gpu, recipes)
                                        : "";
  std::erase_if(recipes,
                [&](const auto& entry) { return entry.first.cpu != label; });
  std::optional<Device> judge;
  if (device.ok() && measuring == Measuring::kOnGpu) judge = *device;
  if (recipes.empty() && !judge) return;
  options.chooser_identity =
      absl::StrCat(label, judge.has_value(), ToJson(recipes));
  options.referee = MakeReferee(label, std::move(recipes), path, judge);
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
                        absl::FunctionRef<void(std::string_view)> warn,
                        Measuring measuring) {
  const std::string path = RecipesPath(named);
  if (path.empty()) return absl::OkStatus();
  absl::StatusOr<Recipes> all = ReadRecipes(path);
  if (!all.ok()) {
    if (!named.empty()) return all.status();
    if (!absl::IsNotFound(all.status())) {
      warn(absl::StrCat("no recipes are used: ", all.status().message()));
      return absl::OkStatus();
    }
    all = Recipes();
  }
  if (options.target == TargetKind::kOpenmp) {
    UseOnCpu(*all, options);
  } else if (options.optimize) {
    UseOnGpu(*std::move(all), path, !named.empty(), measuring, options);
  }
  return absl::OkStatus();
}

}  // namespace polyloom
