#ifndef POLYLOOM_COMPILER_NATIVE_MEMORY_FILE_H_
#define POLYLOOM_COMPILER_NATIVE_MEMORY_FILE_H_

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"

namespace polyloom {

// Bytes in memory with a path, for the linker and the loader, which take only
// paths. Unlike a temporary file, it needs no writable folder and cannot be
// left behind.
class MemoryFile {
 public:
  static absl::StatusOr<MemoryFile> Create(std::string_view bytes);

  MemoryFile(MemoryFile&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)) {}
  MemoryFile& operator=(MemoryFile&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~MemoryFile();

  // Valid in this process while the object lives; later files may reuse it.
  std::string path() const;

 private:
  explicit MemoryFile(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_NATIVE_MEMORY_FILE_H_
