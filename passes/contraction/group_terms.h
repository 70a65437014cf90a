#ifndef POLYLOOM_PASSES_CONTRACTION_GROUP_TERMS_H_
#define POLYLOOM_PASSES_CONTRACTION_GROUP_TERMS_H_

#include <optional>

#include "passes/contraction/contraction.h"
#include "passes/options.h"
#include "targets/instructions.h"

namespace polyloom {

// The target's row that multiplies the narrow factors of `update`, if any.
std::optional<Dot> DotFor(const Nest& update, const ScheduleOptions& options);

// Where there is such a row, makes the operands words of several innermost
// terms, and the term their dot product.
void GroupTerms(const Sdfg& sdfg, Contraction& contraction,
                const ScheduleOptions& options);

// An int8 as the uint8 that is greater by 128, or the reverse.
Scalar Flipped(const Scalar& byte);
// What `value` has been flipped from.
std::optional<Scalar> BeforeFlip(const Scalar& value);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_GROUP_TERMS_H_
