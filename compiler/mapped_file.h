#ifndef POLYLOOM_COMPILER_MAPPED_FILE_H_
#define POLYLOOM_COMPILER_MAPPED_FILE_H_

#include <atomic>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/descriptor.h"

namespace polyloom {

// A file's bytes, which outlast its removal or replacement. Thread-safe.
class MappedFile {
 public:
  using Pointer = std::shared_ptr<const MappedFile>;

  static absl::StatusOr<Pointer> Open(const std::string& path);
  // A file in memory that holds `pieces`, one after the other.
  static absl::StatusOr<Pointer> Of(absl::Span<const std::string_view> pieces);

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

  // An open file with these bytes. The first call hands over the one that was
  // mapped, so that the object holds none from then on. Later ones copy.
  absl::StatusOr<Descriptor> TakeFile() const;

 private:
  MappedFile(Descriptor file, std::string_view bytes)
      : file_(std::move(file)), bytes_(bytes) {}

  static absl::StatusOr<Pointer> Map(Descriptor file);

  mutable std::atomic_flag is_taken_;
  mutable Descriptor file_;
  std::string_view bytes_;
};

// An open file in memory that holds `pieces`, one after the other.
absl::StatusOr<Descriptor> FileInMemory(
    absl::Span<const std::string_view> pieces);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_MAPPED_FILE_H_
