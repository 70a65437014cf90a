#ifndef POLYLOOM_COMPILER_TUNE_USE_RECIPES_H_
#define POLYLOOM_COMPILER_TUNE_USE_RECIPES_H_

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "compiler/compile.h"

namespace polyloom {

// The file of recipes: the one that the user has `named`, or else that of
// $POLYLOOM_RECIPES, or else the one among the user's data. Empty for the name
// "none", and for a user without a home.
std::string RecipesPath(std::string_view named);

// Whether a GPU that is present runs candidates, whose winners are added.
enum class Measuring : bool { kNever, kOnGpu };

// Gives `options` a chooser that replays that file's recipes for its CPU, or a
// referee for its GPU. A file that was `named` has to be readable. Any other
// may be missing, and if it is damaged, `warn` is told and it is not used.
absl::Status UseRecipes(std::string_view named, CompileOptions& options,
                        absl::FunctionRef<void(std::string_view)> warn,
                        Measuring measuring = Measuring::kNever);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_TUNE_USE_RECIPES_H_
