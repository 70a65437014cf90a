#include "compiler/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>

#include "compiler/files.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

constexpr size_t kMostBytesInMemory = 32 << 20;

}  // namespace

absl::StatusOr<MappedFile::Pointer> MappedFile::Open(const std::string& path) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open()) return absl::ErrnoToStatus(errno, path);
  return At(path, Map(std::move(file)));
}

absl::StatusOr<MappedFile::Pointer> MappedFile::Of(
    absl::Span<const std::string_view> pieces, const std::string& folder) {
  ASSIGN_OR_RETURN(Descriptor file, TemporaryFile(pieces, folder));
  return Map(std::move(file));
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
}

void MappedFile::Evict() const {
  madvise(const_cast<char*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
}

bool MappedFile::Link(const std::string& path) const {
  return linkat(AT_FDCWD, file_.path().c_str(), AT_FDCWD, path.c_str(),
                AT_SYMLINK_FOLLOW) == 0;
}

absl::StatusOr<Descriptor> MappedFile::TakeFile() const {
  absl::StatusOr<Descriptor> file =
      is_taken_.test_and_set() ? TemporaryFile({bytes_}) : std::move(file_);
  Evict();
  return file;
}

absl::StatusOr<MappedFile::Pointer> MappedFile::Map(Descriptor file) {
  struct stat status = {};
  if (fstat(file.number(), &status) != 0) {
    return absl::ErrnoToStatus(errno, "cannot read the file");
  }
  const auto size = static_cast<size_t>(status.st_size);
  const void* start =
      size == 0 ? nullptr
                : mmap(nullptr, size, PROT_READ, MAP_SHARED, file.number(), 0);
  if (start == MAP_FAILED) {
    return absl::ErrnoToStatus(errno, "cannot map the file");
  }
  return Pointer(
      new MappedFile(std::move(file), {static_cast<const char*>(start), size}));
}

absl::StatusOr<Descriptor> TemporaryFile(
    absl::Span<const std::string_view> pieces, std::string folder) {
  size_t size = 0;
  for (const std::string_view piece : pieces) size += piece.size();
  if (size > kMostBytesInMemory) {
    const char* usual = std::getenv("TMPDIR");
    if (folder.empty()) folder = usual == nullptr ? "/var/tmp" : usual;
    Descriptor file(open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC,
                         S_IRUSR | S_IWUSR));
    if (file.is_open() && WriteTo(file.number(), pieces).ok()) return file;
  }
  Descriptor file(memfd_create("polyloom", MFD_CLOEXEC));
  if (!file.is_open()) {
    return absl::ErrnoToStatus(errno, "cannot create a file");
  }
  RETURN_IF_ERROR(WriteTo(file.number(), pieces));
  return file;
}

}  // namespace polyloom
