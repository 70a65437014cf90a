#ifndef POLYLOOM_COMPILER_LIBRARY_FILES_H_
#define POLYLOOM_COMPILER_LIBRARY_FILES_H_

#include <filesystem>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "compiler/compile.h"
#include "compiler/mapped_file.h"
#include "compiler/program.h"

namespace polyloom {

// A compiled library as the contents of its files, with no graph behind it.
struct LibraryFiles {
  // `folder` is for the TemporaryFile() of the weights.
  static absl::StatusOr<LibraryFiles> Of(CompiledLibrary compiled,
                                         const std::string& folder = "");

  absl::StatusOr<Program> Load() const;
  // Writes the binary to `path`, and the header and weights beside it, as
  // WriteFiles() does. These two replace only what Polyloom has written.
  absl::Status Save(const std::filesystem::path& path) const;
  // Fails if Save() would refuse `path`, which is better heard before a
  // compile.
  static absl::Status CheckPlace(const std::filesystem::path& path);

  std::string binary;
  std::string source;
  std::string header;
  // The name under which the library expects `weights` beside it.
  std::string weights_file;
  MappedFile::Pointer weights;
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_LIBRARY_FILES_H_
