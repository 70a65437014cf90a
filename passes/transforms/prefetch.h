#ifndef POLYLOOM_PASSES_TRANSFORMS_PREFETCH_H_
#define POLYLOOM_PASSES_TRANSFORMS_PREFETCH_H_

#include <cstdint>
#include <string>

#include "sdfg/sdfg.h"

namespace polyloom {

// A container that comes from memory in blocks, each of which is read from end
// to end several times.
struct BlockedStream {
  ContainerId container{};
  int64_t block = 0;  // In elements.
  // One map reads a panel: `steps` times `width` elements.
  int64_t steps = 0;
  int64_t width = 0;
  // The iterator that counts the passes over a block, and their number.
  std::string pass;
  int64_t passes = 1;
};

// Makes each pass over a block prefetch its share of the next block, so that
// memory is busy evenly and not just in the first pass.
void PrefetchNextBlock(const Sdfg& sdfg, Body& body,
                       const BlockedStream& stream);

// Of the vector loops in `kernel` that read `container` from end to end, makes
// the one with the longest formula prefetch what lies `distance` elements on.
// Memory is then busy during the arithmetic.
void PrefetchAhead(const Sdfg& sdfg, Body& kernel, ContainerId container,
                   int64_t distance);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_TRANSFORMS_PREFETCH_H_
