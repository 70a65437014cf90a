#ifndef POLYLOOM_COMPILER_FILES_H_
#define POLYLOOM_COMPILER_FILES_H_

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace polyloom {

// What `errno` says.
absl::Status LastError();

// The absolute path of the file that `given` names, which need not exist.
std::filesystem::path FollowLinks(const std::filesystem::path& given);

// The error names the file.
absl::StatusOr<std::string> ReadFile(const std::string& path);

// Writes `pieces` to an open file, one after the other.
absl::Status WriteTo(int descriptor, absl::Span<const std::string_view> pieces);

// Fails if `path` is a file with contents that do not have `mark` near their
// start. This guards a name that Polyloom has chosen, and the user has not.
absl::Status CheckReplaceable(const std::string& path, std::string_view mark);

struct OutputFile {
  std::string path;
  std::vector<std::string_view> pieces;
  // If set, as for CheckReplaceable().
  std::string_view mark;
};

// Writes files that belong together, and returns once they are on the disk. An
// error or an interruption leaves all of them as they were. Not even a kill, a
// crash or another such call leaves old ones beside new ones; in a set that is
// incomplete, the first file is missing. A single file is never missing.
//
// A symbolic link stays, and what it points to is replaced. A device or a pipe
// is written directly. The error names the file.
absl::Status WriteFiles(absl::Span<const OutputFile> files);

// Replaces one file in one step, without waiting for the disk: for what may be
// lost or damaged in a crash.
absl::Status WriteScratchFile(const OutputFile& file);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_FILES_H_
