#include "compiler/library_files.h"

#include <cstddef>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/match.h"
#include "codegen/library/side_files.h"
#include "compiler/files.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

namespace fs = std::filesystem;

fs::path HeaderBeside(fs::path path) { return path.replace_extension(".h"); }

// From the start of a weights file. The library or the source that belongs to
// the file has it too.
std::string_view DigestOf(std::string_view weights) {
  const size_t mark = weights.find(library::kWeightsMark);
  if (mark == std::string_view::npos) return {};
  weights.remove_prefix(mark + library::kWeightsMark.size() + sizeof "\":");
  return weights.substr(0, weights.find('"'));
}

// NAME.so, NAME.c and NAME.cu share their header and weights. Unless `path` has
// made those, they must not be replaced under another that needs them.
absl::Status CheckSiblings(const fs::path& path, const fs::path& weights_path,
                           std::string_view new_weights) {
  std::string start(256, '\0');
  std::ifstream(weights_path, std::ios::binary)
      .read(start.data(), std::ssize(start));
  const std::string_view digest = DigestOf(start);
  const auto needs_them = [&](const fs::path& file) {
    return absl::StrContains(ReadFile(file).value_or(""), digest);
  };
  if (digest.empty() || digest == DigestOf(new_weights) || needs_them(path)) {
    return absl::OkStatus();
  }
  for (const char* extension : {".so", ".c", ".cu"}) {
    const fs::path sibling = fs::path(path).replace_extension(extension);
    if (needs_them(sibling)) {
      return Invalid(path.native(), ": its header and weights would replace ",
                     "those of ", sibling.native(),
                     "; remove that file, or choose another name");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<LibraryFiles> LibraryFiles::Of(CompiledLibrary compiled,
                                              const std::string& folder) {
  auto& [source, header, weights, weights_file] = compiled.generated;
  ASSIGN_OR_RETURN(
      MappedFile::Pointer mapped,
      At("cannot hold the weights", MappedFile::Of(weights.Pieces(), folder)));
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
  RETURN_IF_ERROR(
      CheckSiblings(path, path.parent_path() / weights_file, weights->bytes()));
  return WriteFiles({{path, {binary}},
                     {HeaderBeside(path), {header}, library::kSourceMark},
                     {path.parent_path() / weights_file,
                      {weights->bytes()},
                      library::kWeightsMark}});
}

}  // namespace polyloom
