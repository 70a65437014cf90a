#include "compiler/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <memory>
#include <string>

#include "compiler/files.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

namespace fs = std::filesystem;

// Leaves room in the longest name that a file may have.
constexpr size_t kLongestStem = 200;

Descriptor Open(const fs::path& name) {
  constexpr int kFlags = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
  // NFS locks only what is open for writing. Another user's file may not be.
  Descriptor file(open(name.c_str(), O_RDWR | O_CREAT | kFlags, 0666));
  if (file.is_open() || errno != EACCES) return file;
  file = Descriptor(open(name.c_str(), O_RDONLY | kFlags));
  errno = EACCES;
  return file;
}

bool IsAt(const Descriptor& file, const fs::path& name) {
  struct stat opened = {};
  struct stat named = {};
  return fstat(file.number(), &opened) == 0 &&
         stat(name.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
}

}  // namespace

absl::StatusOr<FileLock> FileLock::Take(const fs::path& path) {
  const fs::path name =
      path.parent_path() /
      (".polyloom-" + path.stem().native().substr(0, kLongestStem) + ".lock");
  FileLock lock;
  // The holder before has removed the file that this one waited for.
  while (!IsAt(lock.file_, name)) {
    lock.file_ = Descriptor();
    lock.file_ = Open(name);
    if (!lock.file_.is_open()) return At(path.native(), LastError());
    // A file system without locks is no reason not to write.
    while (flock(lock.file_.number(), LOCK_EX) != 0 && errno == EINTR) {
    }
  }
  lock.name_ = std::make_unique<TemporaryPath>(name);
  return lock;
}

FileLock::~FileLock() {
  name_.reset();
  // Closing would not do, if the process has forked meanwhile.
  if (file_.is_open()) flock(file_.number(), LOCK_UN);
}

}  // namespace polyloom
