#ifndef POLYLOOM_PASSES_ALGORITHMS_ATTENTION_MASK_H_
#define POLYLOOM_PASSES_ALGORITHMS_ATTENTION_MASK_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "sdfg/builder/builder.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// An attention's mask, as blocks of queries read it.
struct BlockedMask {
  // What is added to the scores: [batch..., keys, queries], with whole blocks
  // of queries. An axis along which nothing changes has size 1. Nothing if the
  // mask is known to change no score.
  std::optional<View> bias;
  // For each block, the first key that the mask lets through and the one behind
  // the last. Nothing unless the mask is known and hides some for a whole
  // block.
  std::optional<View> key_ranges;
};

// `mask` is bool or additive, over [batch..., queries, keys] or their last few.
absl::StatusOr<BlockedMask> BlockMask(Builder& builder, const View& mask,
                                      int64_t block_queries);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_ALGORITHMS_ATTENTION_MASK_H_
