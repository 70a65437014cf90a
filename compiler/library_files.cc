#include "compiler/library_files.h"

#include <filesystem>
#include <system_error>
#include <utility>

#include "compiler/files.h"
#include "sdfg/support/status.h"

namespace polyloom {

absl::StatusOr<LibraryFiles> LibraryFiles::Of(CompiledLibrary compiled) {
  auto& [source, header, weights, weights_file] = compiled.generated;
  ASSIGN_OR_RETURN(
      MappedFile::Pointer mapped,
      At("cannot hold the weights", MappedFile::Of(weights.Pieces())));
  return LibraryFiles{.binary = std::move(compiled.binary),
                      .source = std::move(source),
                      .header = std::move(header),
                      .weights_file = std::move(weights_file),
                      .weights = std::move(mapped)};
}

absl::StatusOr<Program> LibraryFiles::Load() const {
  return Program::Load(binary, weights->path());
}

absl::Status LibraryFiles::Save(const std::filesystem::path& path) const {
  if (std::error_code ignored; std::filesystem::is_other(path, ignored)) {
    return Invalid(
        path.native(),
        ": not a regular file, so the header and weights have no place");
  }
  return WriteFiles(
      {{path, {binary}},
       {std::filesystem::path(path).replace_extension(".h"), {header}},
       {path.parent_path() / weights_file, {weights->bytes()}}});
}

}  // namespace polyloom
