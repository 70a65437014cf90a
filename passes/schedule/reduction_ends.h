#ifndef POLYLOOM_PASSES_SCHEDULE_REDUCTION_ENDS_H_
#define POLYLOOM_PASSES_SCHEDULE_REDUCTION_ENDS_H_

// What comes before and after a reduction `update` that covers its output, and
// stands at `position` of the top level.

#include <cstddef>
#include <optional>

#include "passes/nest.h"
#include "passes/usage.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The literal that all results start from, if one fill and `update` are all
// that touches them up to `position`.
std::optional<Scalar> FirstValue(const Sdfg& sdfg, const Usage& usage,
                                 const Nest& update, size_t position);

// The only reader of the results, over the dimensions of `update`.
std::optional<Nest> Epilogue(const Sdfg& sdfg, const Usage& usage,
                             const BodyEdits& edits, const Nest& update,
                             size_t position);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_SCHEDULE_REDUCTION_ENDS_H_
