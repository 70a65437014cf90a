#ifndef POLYLOOM_COMPILER_FILE_LOCK_H_
#define POLYLOOM_COMPILER_FILE_LOCK_H_

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "compiler/descriptor.h"
#include "compiler/interruption.h"

namespace polyloom {

// Lets one thread or process at a time replace the files that have the folder
// and the stem of a path. A lock on one of them would soon be on an old file,
// so it is on `.polyloom-STEM.lock`, which is there only meanwhile.
class FileLock {
 public:
  // Waits for its turn. The error names `path`.
  static absl::StatusOr<FileLock> Take(const std::filesystem::path& path);

  FileLock(FileLock&&) = default;
  ~FileLock();

 private:
  FileLock() = default;

  Descriptor file_;
  std::unique_ptr<TemporaryPath> name_;
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_FILE_LOCK_H_
