#include "compiler/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <string>
#include <string_view>
#include <utility>

#include "compiler/files.h"
#include "sdfg/support/status.h"

namespace polyloom {

absl::StatusOr<MappedFile::Pointer> MappedFile::Open(const std::string& path) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open()) return absl::ErrnoToStatus(errno, path);
  return At(path, Map(std::move(file)));
}

absl::StatusOr<MappedFile::Pointer> MappedFile::Of(
    absl::Span<const std::string_view> pieces) {
  ASSIGN_OR_RETURN(Descriptor file, FileInMemory(pieces));
  return Map(std::move(file));
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

absl::StatusOr<Descriptor> MappedFile::TakeFile() const {
  if (is_taken_.test_and_set()) return FileInMemory({bytes_});
  return std::move(file_);
}

absl::StatusOr<MappedFile::Pointer> MappedFile::Map(Descriptor file) {
  struct stat status = {};
  if (fstat(file.number(), &status) != 0) {
    return absl::ErrnoToStatus(errno, "cannot read the file");
  }
  const auto size = static_cast<size_t>(status.st_size);
  const void* start = size == 0
                          ? nullptr
                          : mmap(nullptr, size, PROT_READ,
                                 MAP_SHARED | MAP_POPULATE, file.number(), 0);
  if (start == MAP_FAILED) {
    return absl::ErrnoToStatus(errno, "cannot map the file");
  }
  return Pointer(
      new MappedFile(std::move(file), {static_cast<const char*>(start), size}));
}

absl::StatusOr<Descriptor> FileInMemory(
    absl::Span<const std::string_view> pieces) {
  Descriptor file(memfd_create("polyloom", MFD_CLOEXEC));
  if (!file.is_open()) {
    return absl::ErrnoToStatus(errno, "cannot create a file");
  }
  RETURN_IF_ERROR(WriteTo(file.number(), pieces));
  return file;
}

}  // namespace polyloom
