#include "compiler/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "compiler/files.h"
#include "sdfg/support/status.h"

namespace polyloom {

absl::StatusOr<MappedFile::Pointer> MappedFile::Open(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, path);
  const std::shared_ptr<MappedFile> file(new MappedFile(descriptor));
  RETURN_IF_ERROR(At(path, file->Map()));
  return file;
}

absl::StatusOr<MappedFile::Pointer> MappedFile::Of(
    absl::Span<const std::string_view> pieces) {
  const int descriptor = memfd_create("polyloom", MFD_CLOEXEC);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, "cannot create a file");
  const std::shared_ptr<MappedFile> file(new MappedFile(descriptor));
  RETURN_IF_ERROR(WriteTo(descriptor, pieces));
  RETURN_IF_ERROR(file->Map());
  return file;
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
  close(descriptor_);
}

std::string MappedFile::path() const {
  return absl::StrCat("/proc/self/fd/", descriptor_);
}

absl::Status MappedFile::Map() {
  struct stat status = {};
  if (fstat(descriptor_, &status) != 0) {
    return absl::ErrnoToStatus(errno, "cannot read the file");
  }
  if (status.st_size == 0) return absl::OkStatus();
  const void* start = mmap(nullptr, status.st_size, PROT_READ,
                           MAP_SHARED | MAP_POPULATE, descriptor_, 0);
  if (start == MAP_FAILED) {
    return absl::ErrnoToStatus(errno, "cannot map the file");
  }
  bytes_ = {static_cast<const char*>(start),
            static_cast<size_t>(status.st_size)};
  return absl::OkStatus();
}

}  // namespace polyloom
