#ifndef POLYLOOM_COMPILER_CC_PROCESS_H_
#define POLYLOOM_COMPILER_CC_PROCESS_H_

// Running other programs.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/cc/child_processes.h"
#include "compiler/interruption.h"

namespace polyloom {

using Words = std::vector<std::string>;

Words operator+(Words left, const Words& right);

// Runs a command with this program's streams, and returns its exit status: as
// in a shell, 128 plus the signal if one ends it. The error is for a command
// that cannot start. An interruption of this program ends the command too.
absl::StatusOr<int> RunProcess(const Words& command,
                               Patience patience = Patience::kOneSecond);

struct Captured {
  int status;
  std::string output;
  std::string errors;
};

// The same with no input, and keeping what the command prints.
absl::StatusOr<Captured> CaptureProcess(const Words& command);

// A new folder that is removed with this object, or by an interruption. Throws
// if none can be made.
class TemporaryFolder {
 public:
  TemporaryFolder();

  const std::filesystem::path& path() const { return folder_->path(); }

 private:
  std::optional<TemporaryPath> folder_;
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CC_PROCESS_H_
