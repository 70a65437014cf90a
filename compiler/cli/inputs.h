#ifndef POLYLOOM_COMPILER_CLI_INPUTS_H_
#define POLYLOOM_COMPILER_CLI_INPUTS_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sdfg/array.h"

namespace polyloom {

// The files that `--input` gives for a model's inputs.
class InputFiles {
 public:
  // Each of `options` is NAME=PATH, or a path for the first input that has no
  // file yet. `names` are those of the model's inputs.
  static absl::StatusOr<InputFiles> Assign(
      absl::Span<const std::string> options, std::vector<std::string> names);

  // One array for each input. An input without a file gets its entry of
  // `defaults`, and is an error if that is empty.
  absl::StatusOr<std::vector<Array>> Read(
      std::vector<std::optional<Array>> defaults) const;

  bool Has(size_t input) const { return paths_[input].has_value(); }

  // If a library's error is about an input that has a file, names the file.
  absl::Status Blame(const absl::Status& status) const;

 private:
  std::vector<std::string> names_;
  std::vector<std::optional<std::string>> paths_;
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CLI_INPUTS_H_
