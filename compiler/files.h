#ifndef POLYLOOM_COMPILER_FILES_H_
#define POLYLOOM_COMPILER_FILES_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace polyloom {

// The error names the file.
absl::StatusOr<std::string> ReadFile(const std::string& path);

// Writes `pieces` to an open file, one after the other.
absl::Status WriteTo(int descriptor, absl::Span<const std::string_view> pieces);

struct OutputFile {
  std::string path;
  std::vector<std::string_view> pieces;
};

// Writes each file under a temporary name, and renames them once all are
// complete, so that an error leaves existing files as they were. A path that is
// a device or a pipe is written directly. The error names the file.
absl::Status WriteFiles(absl::Span<const OutputFile> files);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_FILES_H_
