#include "compiler/native/memory_file.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace polyloom {

absl::StatusOr<MemoryFile> MemoryFile::Create(std::string_view bytes) {
  MemoryFile file(memfd_create("polyloom", MFD_CLOEXEC));
  if (file.descriptor_ < 0) {
    return absl::ErrnoToStatus(errno, "cannot create a file in memory");
  }
  while (!bytes.empty()) {
    const ssize_t written = write(file.descriptor_, bytes.data(), bytes.size());
    if (written < 0) {
      return absl::ErrnoToStatus(errno, "cannot write a file in memory");
    }
    bytes.remove_prefix(written);
  }
  return file;
}

MemoryFile::~MemoryFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::string MemoryFile::path() const {
  return absl::StrCat("/proc/self/fd/", descriptor_);
}

}  // namespace polyloom
