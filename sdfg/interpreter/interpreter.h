#ifndef POLYLOOM_SDFG_INTERPRETER_INTERPRETER_H_
#define POLYLOOM_SDFG_INTERPRETER_INTERPRETER_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sdfg/array.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Runs `sdfg` on one array for each of its Inputs(), and returns its Outputs().
// Inputs of Role::kInOut are updated in `inputs`, unless it fails. Symbols
// that are not `given` come from the shapes of the inputs.
//
// This defines what a graph means. Maps run in lexicographic order, every
// operation rounds on its own, and layouts and schedules are ignored. Undefined
// elements hold NaN, or a pattern, so that a pass that relies on them shows.
//
// Fails if the graph is not valid, an input does not fit it, an access is out
// of bounds, or an iterator leaves its range.
absl::StatusOr<std::vector<Array>> Interpret(const Sdfg& sdfg,
                                             absl::Span<Array> inputs,
                                             const Bindings& given = {});

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_INTERPRETER_INTERPRETER_H_
