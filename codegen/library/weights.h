#ifndef POLYLOOM_CODEGEN_LIBRARY_WEIGHTS_H_
#define POLYLOOM_CODEGEN_LIBRARY_WEIGHTS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sdfg/array.h"
#include "sdfg/sdfg.h"

namespace polyloom::library {

// The initial values of a graph's states, unless they are zeros, then the
// constants that it reads, as a safetensors file in which each starts at a
// multiple of 64 bytes. It shares their elements with the graph.
class WeightsFile {
 public:
  explicit WeightsFile(const Sdfg& sdfg);

  // The bytes of the file, one piece after the other.
  std::vector<std::string_view> Pieces() const;
  int64_t size() const { return std::ssize(header_) + data_size_; }

  // The first bytes, up to the end of a digest of the contents.
  std::string_view Signature() const;

  uint64_t Checksum() const;

  bool Holds(ContainerId id) const { return offsets_.contains(id); }
  // Where a tensor starts in the file.
  int64_t OffsetOf(ContainerId id) const {
    return std::ssize(header_) + offsets_.at(id);
  }

 private:
  std::string header_;
  std::vector<Array> tensors_;
  absl::flat_hash_map<ContainerId, int64_t> offsets_;
  int64_t data_size_ = 0;
};

}  // namespace polyloom::library

#endif  // POLYLOOM_CODEGEN_LIBRARY_WEIGHTS_H_
