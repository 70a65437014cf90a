#ifndef POLYLOOM_PASSES_ANALYSIS_RECURRENCE_H_
#define POLYLOOM_PASSES_ANALYSIS_RECURRENCE_H_

#include "absl/types/span.h"
#include "passes/analysis/nest.h"
#include "passes/float_mode.h"

namespace polyloom {

// What an iteration waits for from those before it. It is a guess for cost
// models, from the subscripts alone, and proves nothing.
struct Recurrence {
  double latency = 0;  // In cycles.
  // Whether vectors could run the statements in their order.
  bool allows_vectors = true;
};

// Of a loop's statements, each with that one dimension and no reducing memlet.
Recurrence FindRecurrence(absl::Span<const Nest> nests, FloatMode float_mode);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_ANALYSIS_RECURRENCE_H_
