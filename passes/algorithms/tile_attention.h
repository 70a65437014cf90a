#ifndef POLYLOOM_PASSES_ALGORITHMS_TILE_ATTENTION_H_
#define POLYLOOM_PASSES_ALGORITHMS_TILE_ATTENTION_H_

#include "absl/status/status.h"
#include "passes/options.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Whether `node` is a call of attention that suits TileAttention.
bool IsTileableAttention(const Sdfg& sdfg, const Node& node,
                         const Target& target);

// Expands each such call at the top level into one kernel that never stores the
// scores. A task takes a block of queries through the blocks of keys, with an
// online softmax. It skips the keys that a causal or constant mask hides from
// all of its queries, unless a NaN or an infinity might come of them.
absl::Status TileAttention(Sdfg& sdfg, const ScheduleOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_ALGORITHMS_TILE_ATTENTION_H_
