#ifndef POLYLOOM_COMPILER_DEVICE_LEDGER_H_
#define POLYLOOM_COMPILER_DEVICE_LEDGER_H_

#include <set>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "compiler/tune/recipes.h"
#include "passes/choices.h"

namespace polyloom {

// The recipes for one GPU, and what has changed in them. Unlike a CPU's, a
// recipe never stands in for one of other sizes.
class Ledger {
 public:
  Ledger(std::string gpu, Recipes recipes, std::string path)
      : gpu_(std::move(gpu)),
        path_(std::move(path)),
        recipes_(std::move(recipes)) {}

  RecipeKey Key(const Decision& decision) const {
    return KeyOf(gpu_, decision);
  }
  // Null if there is none.
  const Recipe* Find(const Decision& decision) const;
  // Empty for the default.
  std::string Choice(const Decision& decision) const;

  Recipe& Edit(const Decision& decision);

  // Writes what has been edited. Where another process has added a recipe for
  // the same decision meanwhile, that stands, so that both build the same.
  absl::Status Store();

 private:
  std::string gpu_;
  std::string path_;
  Recipes recipes_;
  std::set<RecipeKey> edited_;
  std::set<RecipeKey> added_;  // Of those.
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_DEVICE_LEDGER_H_
