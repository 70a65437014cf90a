#include "compiler/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

namespace fs = std::filesystem;

absl::Status LastError() {
  return {absl::ErrnoToStatusCode(errno),
          std::generic_category().message(errno)};
}

// The file gets `permissions` if there are any, and else what the umask leaves.
absl::Status Write(const fs::path& path, int flags,
                   absl::Span<const std::string_view> pieces,
                   std::optional<mode_t> permissions = std::nullopt) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC | flags,
                              permissions.value_or(0666));
  if (descriptor < 0) return LastError();
  // This fails where the file system has none.
  if (permissions) fchmod(descriptor, *permissions);
  absl::Status status = WriteTo(descriptor, pieces);
  // Some file systems report a full disk only now.
  if (close(descriptor) != 0) status.Update(LastError());
  return status;
}

// Adds the file's destination and its temporary name to `staged`.
absl::Status Stage(const OutputFile& file,
                   std::map<fs::path, fs::path>& staged) {
  // It may be redirected to a file, which is not ours to replace.
  if (file.path == "/dev/stdout") return WriteTo(STDOUT_FILENO, file.pieces);
  std::error_code ignored;  // Opening the file reports the same.
  const fs::file_status status = fs::status(file.path, ignored);
  if (fs::exists(status) && !fs::is_regular_file(status)) {
    return Write(file.path, 0, file.pieces);
  }
  // A symbolic link stays, and what it points to is replaced.
  const fs::path destination = fs::exists(status)
                                   ? fs::canonical(file.path, ignored)
                                   : fs::path(file.path);
  const fs::path temporary =
      destination.parent_path() /
      absl::StrCat(".polyloom-", getpid(), "-", std::random_device()());
  if (!staged.emplace(destination, temporary).second) {
    return Invalid("two of the outputs would be this file");
  }
  // Private weights stay private, and a group's recipes the group's.
  std::optional<mode_t> permissions;
  if (fs::exists(status)) {
    permissions = static_cast<mode_t>(status.permissions() & fs::perms::all) |
                  S_IRUSR | S_IWUSR;
  }
  return Write(temporary, O_CREAT | O_EXCL, file.pieces, permissions);
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return At(path, LastError());
  const absl::Cleanup closer = [&] { close(descriptor); };
  std::string bytes;
  std::error_code unknown;
  if (const auto size = fs::file_size(path, unknown); !unknown) {
    bytes.reserve(size);
  }
  std::array<char, 1 << 16> buffer;
  while (const ssize_t count = read(descriptor, buffer.data(), buffer.size())) {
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

absl::Status WriteFiles(absl::Span<const OutputFile> files) {
  std::map<fs::path, fs::path> staged;
  const absl::Cleanup remover = [&] {
    for (const auto& [destination, temporary] : staged) {
      unlink(temporary.c_str());
    }
  };
  for (const OutputFile& file : files) {
    RETURN_IF_ERROR(At(file.path, Stage(file, staged)));
  }
  for (const auto& [destination, temporary] : staged) {
    if (rename(temporary.c_str(), destination.c_str()) != 0) {
      return At(destination.native(), LastError());
    }
  }
  return absl::OkStatus();
}

}  // namespace polyloom
