#ifndef POLYLOOM_COMPILER_CC_PROCESS_H_
#define POLYLOOM_COMPILER_CC_PROCESS_H_

// Running other programs.

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace polyloom {

using Words = std::vector<std::string>;

Words operator+(Words left, const Words& right);

// Runs a command with this program's streams, and returns its exit status: as
// in a shell, 128 plus the signal if one ends it. The error is for a command
// that cannot start.
absl::StatusOr<int> RunProcess(const Words& command);

struct Captured {
  int status;
  std::string output;
  std::string errors;
};

// The same with no input, and keeping what the command prints.
absl::StatusOr<Captured> CaptureProcess(const Words& command);

// A new folder that is removed with this object. Throws if none can be made.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CC_PROCESS_H_
