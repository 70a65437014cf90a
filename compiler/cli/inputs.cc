#include "compiler/cli/inputs.h"

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/cli/npy.h"
#include "compiler/files.h"
#include "sdfg/support/status.h"

namespace polyloom {

absl::StatusOr<InputFiles> InputFiles::Assign(
    absl::Span<const std::string> options, std::vector<std::string> names) {
  const std::string known =
      names.empty() ? "the model has no inputs"
                    : "the model's inputs are " + absl::StrJoin(names, ", ");
  std::vector<std::optional<std::string>> paths(names.size());
  std::vector<std::string> positional;
  for (const std::string& option : options) {
    const size_t equals = option.find('=');
    const std::string name = option.substr(0, equals);
    const size_t input = std::ranges::find(names, name) - names.begin();
    std::error_code ignored;
    if (equals != std::string::npos && input < names.size()) {
      if (paths[input]) return Invalid(option, ": ", name, " is given twice");
      paths[input] = option.substr(equals + 1);
    } else if (equals == std::string::npos ||
               std::filesystem::exists(option, ignored)) {
      positional.push_back(option);
    } else {
      return Invalid(option, ": no input is called ", name, "; ", known);
    }
  }
  for (const std::string& path : positional) {
    const auto open = std::find(paths.begin(), paths.end(), std::nullopt);
    if (open == paths.end()) return Invalid(path, ": one too many; ", known);
    *open = path;
  }
  InputFiles files;
  files.names_ = std::move(names);
  files.paths_ = std::move(paths);
  return files;
}

absl::StatusOr<std::vector<Array>> InputFiles::Read(
    std::vector<std::optional<Array>> defaults) const {
  std::vector<Array> arrays(names_.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (const std::optional<std::string>& path = paths_[i]) {
      ASSIGN_OR_RETURN(const std::string bytes, ReadFile(*path));
      ASSIGN_OR_RETURN(arrays[i], At(*path, ParseNpy(bytes)));
    } else if (std::optional<Array>& fallback = defaults[i]) {
      arrays[i] = *std::move(fallback);
    } else {
      return Invalid("input '", names_[i],
                     "' is missing: give it with --input ", names_[i],
                     "=FILE.npy");
    }
  }
  return arrays;
}

absl::Status InputFiles::Blame(const absl::Status& status) const {
  for (size_t i = 0; i < names_.size(); ++i) {
    const std::optional<std::string>& path = paths_[i];
    if (path &&
        status.message().starts_with(absl::StrCat("input '", names_[i], "'"))) {
      return At(*path, status);
    }
  }
  return status;
}

}  // namespace polyloom
