#include "compiler/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <list>
#include <optional>
#include <random>
#include <ranges>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "compiler/descriptor.h"
#include "compiler/file_lock.h"
#include "compiler/interruption.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

namespace fs = std::filesystem;

enum class Sync : bool { kNo, kYes };

absl::Status SyncToDisk(int descriptor) {
  // Some file systems have no such operation.
  return fsync(descriptor) == 0 || errno == EINVAL ? absl::OkStatus()
                                                   : LastError();
}

// The file gets `permissions` if there are any, and else what the umask leaves.
absl::Status Write(const fs::path& path, int flags,
                   absl::Span<const std::string_view> pieces, Sync sync,
                   std::optional<mode_t> permissions = std::nullopt) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC | flags,
                              permissions.value_or(0666));
  if (descriptor < 0) return LastError();
  // This fails where the file system has none.
  if (permissions) fchmod(descriptor, *permissions);
  absl::Status status = WriteTo(descriptor, pieces);
  if (status.ok() && sync == Sync::kYes) status = SyncToDisk(descriptor);
  // Some file systems report a full disk only now.
  if (close(descriptor) != 0) status.Update(LastError());
  return status;
}

fs::path UnusedNameBeside(const fs::path& path) {
  return path.parent_path() /
         absl::StrCat(".polyloom-", getpid(), "-", std::random_device()());
}

struct Replacement {
  explicit Replacement(const fs::path& path)
      : destination(path), fresh(UnusedNameBeside(path)) {}

  fs::path destination;
  TemporaryPath fresh;
};

using Replacements = std::list<Replacement>;

// Writes the file under another name, unless it is written directly.
absl::Status Stage(const OutputFile& file, Sync sync, Replacements& staged) {
  // It may be redirected to a file, which is not ours to replace.
  if (file.path == "/dev/stdout") return WriteTo(STDOUT_FILENO, file.pieces);
  std::error_code ignored;  // Opening the file reports the same.
  const fs::file_status status = fs::status(file.path, ignored);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    return Write(file.path, 0, file.pieces, Sync::kNo);
  }
  const fs::path destination = FollowLinks(file.path);
  for (const Replacement& earlier : staged) {
    if (earlier.destination == destination) {
      return Invalid("two of the outputs would be this file");
    }
  }
  // Private weights stay private, and a group's recipes the group's.
  std::optional<mode_t> permissions;
  if (fs::exists(status)) {
    permissions = static_cast<mode_t>(status.permissions() & fs::perms::all) |
                  S_IRUSR | S_IWUSR;
  }
  return Write(staged.emplace_back(destination).fresh.path(), O_CREAT | O_EXCL,
               file.pieces, sync, permissions);
}

absl::Status Rename(const fs::path& from, const fs::path& to) {
  return rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : LastError();
}

absl::Status Install(const Replacement& file) {
  return At(file.destination.native(),
            Rename(file.fresh.path(), file.destination));
}

absl::Status SyncFolders(const Replacements& files) {
  std::set<fs::path> paths;
  for (const Replacement& file : files) {
    paths.insert(file.destination.parent_path());
  }
  for (const fs::path& path : paths) {
    // One may write to a folder that one may not read.
    const Descriptor folder(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!folder.is_open()) continue;
    RETURN_IF_ERROR(At(path.native(), SyncToDisk(folder.number())));
  }
  return absl::OkStatus();
}

// No system call renames several files. So all old ones go before any new one
// comes, and the first file is the first to go and the last to come.
absl::Status InstallTogether(const Replacements& files) {
  const DeferredInterruptions deferred;
  std::vector<std::pair<fs::path, fs::path>> done;  // From where, and to where.
  std::vector<fs::path> old;
  const auto exchange = [&]() -> absl::Status {
    for (const Replacement& file : files) {
      const fs::path aside = UnusedNameBeside(file.destination);
      const absl::Status status = Rename(file.destination, aside);
      if (absl::IsNotFound(status)) continue;
      RETURN_IF_ERROR(At(file.destination.native(), status));
      done.emplace_back(file.destination, old.emplace_back(aside));
    }
    if (!old.empty()) RETURN_IF_ERROR(SyncFolders(files));
    for (const Replacement& file : std::views::reverse(files)) {
      RETURN_IF_ERROR(Install(file));
      done.emplace_back(file.fresh.path(), file.destination);
    }
    return SyncFolders(files);
  };
  const absl::Status status = exchange();
  if (status.ok()) {
    for (const fs::path& path : old) unlink(path.c_str());
    return status;
  }
  for (const auto& [from, to] : std::views::reverse(done)) {
    if (!Rename(to, from).ok()) {
      return {status.code(),
              absl::StrCat(status.message(), "; what is missing of the old ",
                           "files is in .polyloom-", getpid(), "-*")};
    }
  }
  return status;
}

}  // namespace

absl::Status LastError() {
  return {absl::ErrnoToStatusCode(errno),
          std::generic_category().message(errno)};
}

fs::path FollowLinks(const fs::path& given) {
  constexpr int kMostLinks = 40;
  std::error_code ignored;  // Opening the file reports the same.
  fs::path path = fs::absolute(given, ignored);
  for (int i = 0; i < kMostLinks && fs::is_symlink(path, ignored); ++i) {
    path = path.parent_path() / fs::read_symlink(path, ignored);
  }
  const fs::path folder = fs::canonical(path.parent_path(), ignored);
  return folder.empty() ? path : folder / path.filename();
}

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open()) return At(path, LastError());
  std::string bytes;
  std::error_code unknown;
  if (const auto size = fs::file_size(path, unknown); !unknown) {
    bytes.reserve(size);
  }
  std::array<char, 1 << 16> buffer;
  while (const ssize_t count =
             read(file.number(), buffer.data(), buffer.size())) {
    if (count < 0 && errno != EINTR) return At(path, LastError());
    if (count > 0) bytes.append(buffer.data(), count);
  }
  return bytes;
}

absl::Status WriteTo(int descriptor,
                     absl::Span<const std::string_view> pieces) {
  for (std::string_view rest : pieces) {
    while (!rest.empty()) {
      const ssize_t count = write(descriptor, rest.data(), rest.size());
      if (count < 0 && errno != EINTR) return LastError();
      if (count > 0) rest.remove_prefix(count);
    }
  }
  return absl::OkStatus();
}

absl::Status CheckReplaceable(const std::string& path, std::string_view mark) {
  // Room for the start of a comment, or of a safetensors header.
  constexpr size_t kSlack = 32;
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) {
    return absl::OkStatus();
  }
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open()) {
    return errno == ENOENT ? absl::OkStatus() : At(path, LastError());
  }
  std::string start(kSlack + mark.size(), '\0');
  const ssize_t size = read(file.number(), start.data(), start.size());
  if (size < 0) return At(path, LastError());
  if (size == 0 || absl::StrContains(start, mark)) return absl::OkStatus();
  return Invalid(path, ": Polyloom did not write this file, and does not ",
                 "replace it; move it, or give the output another name");
}

absl::Status WriteFiles(absl::Span<const OutputFile> files) {
  std::optional<FileLock> lock;
  if (files.size() > 1) {
    ASSIGN_OR_RETURN(FileLock taken, FileLock::Take(files.front().path));
    lock.emplace(std::move(taken));
  }
  Replacements staged;
  for (const OutputFile& file : files) {
    if (!file.mark.empty()) {
      RETURN_IF_ERROR(CheckReplaceable(file.path, file.mark));
    }
    RETURN_IF_ERROR(At(file.path, Stage(file, Sync::kYes, staged)));
  }
  if (staged.size() != 1) return InstallTogether(staged);
  RETURN_IF_ERROR(Install(staged.front()));
  return SyncFolders(staged);
}

absl::Status WriteScratchFile(const OutputFile& file) {
  Replacements staged;
  RETURN_IF_ERROR(At(file.path, Stage(file, Sync::kNo, staged)));
  return staged.empty() ? absl::OkStatus() : Install(staged.front());
}

}  // namespace polyloom
