#include "compiler/cache/cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "codegen/library/digest.h"
#include "compiler/cache/key.h"
#include "compiler/files.h"
#include "compiler/mapped_file.h"
#include "nlohmann/json.hpp"
#include "sdfg/support/status.h"

namespace polyloom {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SourceLocation, file, line, label)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Phrase, text, places, is_access)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Remark, topic, outcome, location, text, runs)

namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr uint32_t kDefaultMegabytes = 4096;
constexpr size_t kPieceBytes = 16 << 20;

struct Entry {
  LibraryFiles library;
  std::vector<Remark> remarks;
};

std::string_view Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

absl::Status MakePrivateFolder(const fs::path& folder) {
  std::error_code ignored;  // The next step reports the same.
  fs::create_directories(folder.parent_path(), ignored);
  struct stat status = {};
  if ((mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) ||
      stat(folder.c_str(), &status) != 0) {
    return absl::ErrnoToStatus(errno, folder.native());
  }
  if (status.st_uid != geteuid() ||
      (status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    return Invalid(folder.native(), ": other users have access");
  }
  return absl::OkStatus();
}

void MarkUsed(const fs::path& path) {
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
}

// Piece by piece, since the graph's own weights may be in memory as well.
std::string DigestOf(const MappedFile& file) {
  std::string digests;
  for (size_t start = 0; start < file.bytes().size(); start += kPieceBytes) {
    digests += Digest(file.bytes().substr(start, kPieceBytes));
    file.Evict();
  }
  return Digest(digests);
}

// Null if they are missing or damaged.
MappedFile::Pointer FindWeights(const fs::path& path) {
  MappedFile::Pointer weights = MappedFile::Open(path).value_or(nullptr);
  if (weights == nullptr || DigestOf(*weights) != path.stem()) {
    return nullptr;
  }
  MarkUsed(path);
  return weights;
}

// The file of an entry starts with this, and goes on with `contents`.
std::string Checksum(const fs::path& path, std::string_view contents) {
  return Digest(path.stem().native() + Digest(contents));
}

std::optional<Entry> Find(const fs::path& path) {
  const std::string bytes = ReadFile(path).value_or("");
  const size_t start = std::min(bytes.size(), Digest("").size());
  const std::string_view contents = std::string_view(bytes).substr(start);
  if (!bytes.starts_with(Checksum(path, contents))) return std::nullopt;
  MarkUsed(path);
  Entry entry;
  auto& [binary, source, header, weights_file, weights] = entry.library;
  std::string weights_name;
  auto fields = std::tie(binary, source, header, weights_file, weights_name,
                         entry.remarks);
  fields =
      Json::from_msgpack(contents)
          .get<std::tuple<std::string, std::string, std::string, std::string,
                          std::string, std::vector<Remark>>>();
  weights = FindWeights(path.parent_path() / weights_name);
  if (weights == nullptr) return std::nullopt;
  return entry;
}

// $POLYLOOM_CACHE may name a place where the user has such a folder already.
bool IsOurs(const fs::path& path) {
  return path.extension() == ".entry" || path.extension() == ".weights"
             ? path.stem().native().size() == Digest("").size()
             : path.filename().native().starts_with(".polyloom-");
}

// Also removes, in their turn, the files that a killed process left unfinished.
void Trim(const Cache& cache) {
  std::vector<std::tuple<fs::file_time_type, int64_t, fs::path>> files;
  std::error_code error;
  for (fs::directory_iterator file(cache.folder, error), end; file != end;
       file.increment(error)) {
    if (!IsOurs(file->path())) continue;
    // Another process may be removing the same files.
    const auto time = file->last_write_time(error);
    const int64_t size = static_cast<int64_t>(file->file_size(error));
    if (!error) files.emplace_back(time, size, file->path());
  }
  std::ranges::sort(files, std::greater());
  int64_t total = 0;
  for (const auto& [time, size, path] : files) {
    total += size;
    if (total > cache.most_bytes) fs::remove(path, error);
  }
}

absl::Status Store(const Cache& cache, const fs::path& path,
                   const Entry& entry) {
  const auto& [binary, source, header, weights_file, weights] = entry.library;
  const fs::path weights_path =
      cache.folder / (DigestOf(*weights) + ".weights");
  std::string contents;
  Json::to_msgpack(Json::array({binary, source, header, weights_file,
                                weights_path.filename(), entry.remarks}),
                   contents);
  const std::string checksum = Checksum(path, contents);
  if (std::cmp_greater(
          checksum.size() + contents.size() + weights->bytes().size(),
          cache.most_bytes)) {
    return Invalid("the library is larger than the whole cache");
  }
  absl::Status status;
  if (FindWeights(weights_path) == nullptr && !weights->Link(weights_path)) {
    status = WriteScratchFile({weights_path, {weights->bytes()}});
  }
  if (status.ok()) status = WriteScratchFile({path, {checksum, contents}});
  MarkUsed(path);
  MarkUsed(weights_path);
  Trim(cache);
  return status;
}

absl::StatusOr<Entry> Build(Sdfg sdfg, const CompileOptions& options,
                            const fs::path& folder) {
  Entry entry;
  CompileOptions recording = options;
  recording.remark = [&](const Remark& remark) {
    options.remark(entry.remarks.emplace_back(remark));
  };
  ASSIGN_OR_RETURN(CompiledLibrary compiled,
                   Compile(std::move(sdfg), recording));
  ASSIGN_OR_RETURN(entry.library,
                   LibraryFiles::Of(std::move(compiled), folder));
  return entry;
}

bool Succeeded(const absl::Status& status, const CompileOptions& options) {
  if (!status.ok()) {
    options.remark({.text = Say("not cached: ", status.message())});
  }
  return status.ok();
}

bool IsUsable(const Cache& cache, const CompileOptions& options) {
  const bool has_key = (!options.chooser && !options.referee) ||
                       !options.chooser_identity.empty();
  return cache.most_bytes > 0 && has_key &&
         Succeeded(MakePrivateFolder(cache.folder), options);
}

fs::path EntryPath(const Cache& cache, const std::string& key) {
  return cache.folder / (key + ".entry");
}

std::optional<LibraryFiles> Replay(const fs::path& path,
                                   const CompileOptions& options) {
  std::optional<Entry> found = Find(path);
  if (!found) return std::nullopt;
  for (const Remark& remark : found->remarks) options.remark(remark);
  return std::move(found->library);
}

}  // namespace

absl::StatusOr<Cache> Cache::FromEnvironment() {
  uint32_t megabytes = kDefaultMegabytes;
  if (const std::string_view text = Variable("POLYLOOM_CACHE_MEGABYTES");
      !text.empty() && !absl::SimpleAtoi(text, &megabytes)) {
    return Invalid("POLYLOOM_CACHE_MEGABYTES is '", text,
                   "', not a whole number");
  }
  fs::path base = Variable("POLYLOOM_CACHE");
  if (base.empty()) {
    fs::path caches = Variable("XDG_CACHE_HOME");
    if (!caches.is_absolute()) caches = fs::path(Variable("HOME")) / ".cache";
    if (!caches.is_absolute()) return Cache();
    base = caches / "polyloom";
  }
  return Cache{base / "programs", int64_t{megabytes} << 20};
}

absl::StatusOr<LibraryFiles> CompileCached(Sdfg sdfg,
                                           const CompileOptions& options,
                                           const Cache& cache,
                                           std::string_view origin) {
  fs::path path;
  if (IsUsable(cache, options)) {
    ASSIGN_OR_RETURN(const std::string key, origin.empty()
                                                ? CacheKey(sdfg, options)
                                                : CacheKey(origin, options));
    path = EntryPath(cache, key);
    if (auto found = Replay(path, options)) return *std::move(found);
  }
  ASSIGN_OR_RETURN(Entry entry,
                   Build(std::move(sdfg), options, path.parent_path()));
  if (!path.empty() && (!options.referee || options.referee->IsFinal())) {
    Succeeded(Store(cache, path, entry), options);
  }
  return std::move(entry.library);
}

absl::StatusOr<LibraryFiles> CompileCached(Sdfg sdfg,
                                           const CompileOptions& options) {
  ASSIGN_OR_RETURN(const Cache cache, Cache::FromEnvironment());
  return CompileCached(std::move(sdfg), options, cache);
}

absl::StatusOr<std::optional<LibraryFiles>> FindCached(
    std::string_view origin, const CompileOptions& options,
    const Cache& cache) {
  if (!IsUsable(cache, options)) return std::nullopt;
  ASSIGN_OR_RETURN(const std::string key, CacheKey(origin, options));
  return Replay(EntryPath(cache, key), options);
}

}  // namespace polyloom
