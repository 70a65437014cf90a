#include "compiler/library_files.h"

#include <filesystem>
#include <system_error>
#include <utility>

#include "codegen/library/side_files.h"
#include "compiler/files.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

namespace fs = std::filesystem;

fs::path HeaderBeside(fs::path path) { return path.replace_extension(".h"); }

}  // namespace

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
  ASSIGN_OR_RETURN(const Descriptor file,
                   At("cannot hold the weights", weights->TakeFile()));
  return Program::Load(binary, file.path());
}

absl::Status LibraryFiles::CheckPlace(const fs::path& path) {
  if (std::error_code ignored; fs::is_other(path, ignored)) {
    return Invalid(
        path.native(),
        ": not a regular file, so the header and weights have no place");
  }
  RETURN_IF_ERROR(CheckReplaceable(HeaderBeside(path), library::kSourceMark));
  return CheckReplaceable(
      path.parent_path() / library::WeightsFileName(path.stem().native()),
      library::kWeightsMark);
}

absl::Status LibraryFiles::Save(const fs::path& path) const {
  RETURN_IF_ERROR(CheckPlace(path));
  return WriteFiles({{path, {binary}},
                     {HeaderBeside(path), {header}, library::kSourceMark},
                     {path.parent_path() / weights_file,
                      {weights->bytes()},
                      library::kWeightsMark}});
}

}  // namespace polyloom
