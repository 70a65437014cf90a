#ifndef POLYLOOM_COMPILER_SHELVED_GRAPH_H_
#define POLYLOOM_COMPILER_SHELVED_GRAPH_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/mapped_file.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// A graph that is kept for later, with its weights in a TemporaryFile(). It
// keeps no file open.
class ShelvedGraph {
 public:
  static absl::StatusOr<ShelvedGraph> Of(const Sdfg& sdfg);

  // An equal graph.
  absl::StatusOr<Sdfg> Restore() const;

 private:
  // An array in the file, where it follows the one before.
  struct Stored {
    size_t constant;
    DType dtype;
    std::vector<int64_t> shape;
    size_t bytes;
  };

  ShelvedGraph() = default;

  Sdfg outline_;  // With empty arrays in the place of those.
  std::vector<Stored> stored_;
  MappedFile::Pointer file_;
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_SHELVED_GRAPH_H_
