#ifndef POLYLOOM_FRONTENDS_TORCH_PT2_ARCHIVE_H_
#define POLYLOOM_FRONTENDS_TORCH_PT2_ARCHIVE_H_

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"

struct zip;

namespace polyloom::torch {

// The bytes that a tensor may take beyond what the file can account for. Zeros
// and broadcast tensors are stored in next to none.
inline constexpr int64_t kTensorAllowance = int64_t{1} << 30;

// The zip file around an exported program. Entries are named relative to its
// top folder, whatever that is called. Copies share the open file.
class Archive {
 public:
  // If the file is something else, the error says what, and how to export.
  static absl::StatusOr<Archive> Open(const std::filesystem::path& path);

  // The NAME of the entry "models/NAME.json".
  const std::string& program() const { return program_; }

  bool Has(const std::string& name) const { return entries_.contains(name); }
  // Fails if it is out of all proportion to the file, as in a zip bomb.
  absl::StatusOr<int64_t> Size(const std::string& name) const;
  // Of a text, which has stricter limits.
  absl::StatusOr<std::string> Read(const std::string& name) const;
  // Fills `bytes` with the part of an entry that starts at `offset`.
  absl::Status Read(const std::string& name, int64_t offset,
                    absl::Span<char> bytes) const;

  // The number of storages in an entry that torch.save wrote. That is a zip
  // with a file for each, so the pickle beside them is not needed.
  absl::StatusOr<int64_t> CountStorages(const std::string& name) const;

 private:
  explicit Archive(std::shared_ptr<zip> file) : file_(std::move(file)) {}

  // Any entry may take `allowance` bytes, however small the file.
  absl::StatusOr<int64_t> Size(const std::string& name,
                               uint64_t allowance) const;
  absl::Status ListEntries();
  absl::Status FindProgram();

  std::shared_ptr<zip> file_;
  uint64_t file_size_ = 0;
  std::map<std::string, uint64_t> entries_;  // To libzip's index.
  std::string program_;
};

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_PT2_ARCHIVE_H_
