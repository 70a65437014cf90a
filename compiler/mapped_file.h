#ifndef POLYLOOM_COMPILER_MAPPED_FILE_H_
#define POLYLOOM_COMPILER_MAPPED_FILE_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace polyloom {

// An open file and its bytes, which outlast its removal or replacement.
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
  // Valid in this process while the object lives.
  std::string path() const;

 private:
  explicit MappedFile(int descriptor) : descriptor_(descriptor) {}

  absl::Status Map();

  int descriptor_;
  std::string_view bytes_;
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_MAPPED_FILE_H_
