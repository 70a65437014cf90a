#include "frontends/torch/pt2/archive.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "sdfg/array.h"
#include "sdfg/support/status.h"
#include "zip.h"

namespace polyloom::torch {
namespace {

constexpr uint64_t kHighestCompression = 256;
constexpr int64_t kTextAllowance = int64_t{1} << 24;
constexpr int64_t kLongestText = int64_t{1} << 30;
constexpr int64_t kLargestExamples = int64_t{1} << 31;

absl::Status Foreign(std::string_view what) {
  return Invalid("this is ", what,
                 ", not an exported program; write one with torch.export.save("
                 "torch.export.export(model.eval(), example_inputs), path)");
}

absl::Status OldLayout() {
  return Unsupported(
      "an older PyTorch wrote this archive, with pickled weights; export it "
      "again with a current one");
}

// Why libzip could not open `path`.
absl::Status ExplainUnopened(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return Foreign("a folder");
  std::ifstream file(path, std::ios::binary);
  if (!file) return absl::ErrnoToStatus(errno, "cannot open the file");
  std::array<char, 64> buffer{};
  file.read(buffer.data(), buffer.size());
  const std::string_view head(buffer.data(), file.gcount());
  if (head.starts_with("PK")) {
    return Invalid("the archive is truncated or damaged");
  }
  if (head.starts_with("version https://git-lfs")) {
    return Invalid(
        "this is a Git LFS pointer; fetch the file with `git lfs pull`");
  }
  if (head.empty()) return Foreign("an empty file");
  if (head.starts_with('\x80')) return Foreign("a pickle or checkpoint");
  return Foreign("some file other than a zip archive");
}

absl::Status Damaged(std::string_view name, zip_error_t* error) {
  return Invalid("cannot read the entry ", name, ": ",
                 zip_error_strerror(error));
}

std::vector<std::string> EntryNames(zip_t* file) {
  std::vector<std::string> names;
  for (int64_t i = 0; i < zip_get_num_entries(file, 0); ++i) {
    const char* name = zip_get_name(file, i, ZIP_FL_ENC_RAW);
    // Some zip tools of Windows write backslashes.
    std::ranges::replace(names.emplace_back(name == nullptr ? "" : name), '\\',
                         '/');
  }
  return names;
}

bool Fill(zip_file_t* entry, absl::Span<char> bytes) {
  while (!bytes.empty()) {
    const zip_int64_t count = zip_fread(entry, bytes.data(), bytes.size());
    if (count <= 0) return false;
    bytes.remove_prefix(count);
  }
  return true;
}

// An entry that was compressed by re-zipping cannot seek.
bool Skip(zip_file_t* entry, int64_t count) {
  if (count > 0 && zip_file_is_seekable(entry) == 1) {
    return zip_fseek(entry, count, SEEK_SET) == 0;
  }
  std::array<char, 4096> skipped{};
  for (; count > 0; count -= std::ssize(skipped)) {
    if (!Fill(entry, absl::MakeSpan(skipped).subspan(0, count))) return false;
  }
  return true;
}

}  // namespace

absl::StatusOr<Archive> Archive::Open(const std::filesystem::path& path) {
  zip_t* file = zip_open(path.c_str(), ZIP_RDONLY, nullptr);
  if (file == nullptr) return ExplainUnopened(path);
  Archive archive({file, zip_discard});
  std::error_code error;
  archive.file_size_ = std::filesystem::file_size(path, error);
  if (error) return ExplainUnopened(path);
  RETURN_IF_ERROR(archive.ListEntries());
  RETURN_IF_ERROR(archive.FindProgram());
  if (archive.Read("byteorder").value_or("little") != "little") {
    return Unsupported("the weights are not little-endian");
  }
  return archive;
}

absl::Status Archive::ListEntries() {
  const std::vector<std::string> names = EntryNames(file_.get());
  const auto count = [&](std::string_view leaf) {
    return std::ranges::count(names, leaf, [](const std::string& name) {
      return name.substr(name.rfind('/') + 1);
    });
  };
  if (count("archive_format") > 1) {
    return Invalid("this zip holds several archives");
  }
  if (count("archive_format") == 0) {
    if (count("serialized_exported_program.json") > 0) return OldLayout();
    if (count("constants.pkl") > 0) return Foreign("a TorchScript module");
    if (count("data.pkl") > 0) return Foreign("a checkpoint from torch.save");
    return Foreign("a zip of something else");
  }
  std::string top;
  for (const std::filesystem::path name : names) {
    if (name.filename() == "archive_format") top = name.parent_path() / "";
  }
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].starts_with(top)) entries_[names[i].substr(top.size())] = i;
  }
  return absl::OkStatus();
}

absl::Status Archive::FindProgram() {
  std::vector<std::string_view> programs;
  for (const auto& [entry, index] : entries_) {
    std::string_view name = entry;
    if (absl::ConsumePrefix(&name, "models/") &&
        absl::ConsumeSuffix(&name, ".json") && !name.starts_with("._")) {
      programs.push_back(name);
    }
  }
  if (programs.empty()) return Foreign("a package without a graph");
  if (programs.size() > 1) {
    return Unsupported("the archive holds several programs (",
                       absl::StrJoin(programs, ", "), "); save each alone");
  }
  program_ = programs.front();
  if (Has(absl::StrCat("data/weights/", program_, ".pt"))) return OldLayout();
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Archive::Size(const std::string& name) const {
  return Size(name, kTensorAllowance);
}

absl::StatusOr<int64_t> Archive::Size(const std::string& name,
                                      uint64_t allowance) const {
  if (!Has(name)) return Invalid("the archive lacks the entry ", name);
  zip_stat_t stat;
  if (zip_stat_index(file_.get(), entries_.at(name), 0, &stat) != 0) {
    return Damaged(name, zip_get_error(file_.get()));
  }
  if (stat.size > allowance && stat.size / kHighestCompression > file_size_) {
    return Invalid("the entry ", name, " would unpack to ", stat.size,
                   " bytes, over ", kHighestCompression,
                   " times the size of the file");
  }
  return static_cast<int64_t>(stat.size);
}

absl::StatusOr<std::string> Archive::Read(const std::string& name) const {
  ASSIGN_OR_RETURN(const int64_t size, Size(name, kTextAllowance));
  if (size > kLongestText) {
    return Invalid("the entry ", name, " has ", size,
                   " bytes, and the limit is ", kLongestText);
  }
  std::string text(size, '\0');
  RETURN_IF_ERROR(Read(name, 0, absl::MakeSpan(text)));
  return text;
}

absl::Status Archive::Read(const std::string& name, int64_t offset,
                           absl::Span<char> bytes) const {
  RETURN_IF_ERROR(Size(name).status());
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> entry(
      zip_fopen_index(file_.get(), entries_.at(name), 0), zip_fclose);
  if (entry == nullptr) return Damaged(name, zip_get_error(file_.get()));
  // libzip verifies the checksum on a read past the end.
  char next = 0;
  if (!Skip(entry.get(), offset) || !Fill(entry.get(), bytes) ||
      zip_fread(entry.get(), &next, 1) < 0) {
    return Damaged(name, zip_file_get_error(entry.get()));
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> Archive::CountStorages(const std::string& name) const {
  ASSIGN_OR_RETURN(const int64_t size, Size(name));
  if (size > kLargestExamples)
    return Invalid("the entry ", name, " is too large");
  // Unlike a string, it takes memory only for the bytes that are there.
  ASSIGN_OR_RETURN(Array array, Array::Create(DType::kUint8, {size}));
  const absl::Span<char> bytes(array.mutable_bytes(), size);
  RETURN_IF_ERROR(Read(name, 0, bytes));
  zip_source_t* source =
      zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  const std::unique_ptr<zip_t, decltype(&zip_discard)> saved(
      bytes.empty() ? nullptr
                    : zip_open_from_source(source, ZIP_RDONLY, nullptr),
      zip_discard);
  if (saved == nullptr) {
    zip_source_free(source);
    return Invalid("the entry ", name, " is not a zip");
  }
  return std::ranges::count_if(
      EntryNames(saved.get()), [](const std::filesystem::path& entry) {
        return entry.parent_path().filename() == "data";
      });
}

}  // namespace polyloom::torch
