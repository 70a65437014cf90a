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
  // A TemporaryFile() that holds `pieces`.
  static absl::StatusOr<Pointer> Of(absl::Span<const std::string_view> pieces,
                                    const std::string& folder = "");

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return bytes_; }

  // Takes what has been read out of the process's memory. It can be read again.
  void Evict() const;

  // Gives a temporary file a name, if it lies on the same file system.
  bool Link(const std::string& path) const;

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

// An open file without a name that holds `pieces`, one after the other. If it
// is large and there is room, it lies in `folder`, which is by default $TMPDIR
// or /var/tmp. Any other is in memory.
absl::StatusOr<Descriptor> TemporaryFile(
    absl::Span<const std::string_view> pieces, std::string folder = "");

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_MAPPED_FILE_H_
