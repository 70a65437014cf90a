#ifndef POLYLOOM_PASSES_MEMORY_PLAN_ARENA_H_
#define POLYLOOM_PASSES_MEMORY_PLAN_ARENA_H_

#include "absl/status/status.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Gives every temporary its offset in one arena, a multiple of 64 bytes. A
// temporary lives from the first top-level node that names it to the last, and
// two share memory only if they are never alive together. Those of symbolic
// size lie behind all others. Fails if their bytes overflow.
absl::Status PlanArena(Sdfg& sdfg);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_MEMORY_PLAN_ARENA_H_
