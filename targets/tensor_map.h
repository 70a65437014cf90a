#ifndef POLYLOOM_TARGETS_TENSOR_MAP_H_
#define POLYLOOM_TARGETS_TENSOR_MAP_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// A dense container as the copy engine (TMA) of sm_90 sees it, and the size of
// the boxes that it copies. Axes count from the innermost.
struct TensorMap {
  ContainerId container{};
  Shape sizes;
  std::vector<int64_t> box;

  bool operator==(const TensorMap&) const = default;
};

// One box of a tensor. What lies outside the tensor reads as zero.
struct TensorBox {
  TensorMap map;
  Indices corner;
  // Holds at the points of the box that are inside.
  Predicate inside;
};

// What `read` names over the two dimensions `box`, whatever its predicate.
// Nothing unless the engine can copy that, with the last dimension innermost.
std::optional<TensorBox> AsTensorBox(const Sdfg& sdfg, const Memlet& read,
                                     absl::Span<const Dimension> box);

}  // namespace polyloom

#endif  // POLYLOOM_TARGETS_TENSOR_MAP_H_
