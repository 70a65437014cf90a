#ifndef POLYLOOM_PASSES_GPU_TERMS_H_
#define POLYLOOM_PASSES_GPU_TERMS_H_

// Rewrites of a nest whose domain is a box, with any guard in the predicates of
// its memlets.

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "passes/analysis/nest.h"
#include "passes/transforms/staging.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// `all` without `some`.
Dimensions Without(Dimensions all, const Dimensions& some);
// The conditions of `predicate` for which `keep` holds.
Predicate Conditions(const Predicate& predicate,
                     absl::FunctionRef<bool(const SymInt&)> keep);
Predicate InBounds(const Sdfg& sdfg, const Memlet& memlet);

// `tasklet`, touching nothing where `predicate` fails.
Tasklet Restricted(const Tasklet& tasklet, const Predicate& predicate);
Scalar Restricted(const Scalar& value, const Predicate& predicate);
// A read of what `write` stores.
Scalar ReadOf(const Sdfg& sdfg, Memlet write);

// How far the first steps along `dimension` lead. The dimension may stand for
// several, so that later steps are uneven.
int64_t Distance(const Sdfg& sdfg, const Memlet& memlet,
                 const Dimension& dimension);

// Whether the reduction's predicate leaves some terms of a result out.
bool SkipsTerms(const Nest& nest);
// The reducing write of a whole result, over the kept dimensions alone. It may
// also reach results that have no terms, but stays in bounds.
Memlet ResultOf(const Sdfg& sdfg, const Nest& nest);

enum class PartsLie : uint8_t { kSideBySide, kApart };

// Reorders the reduction `nest` into `parts` partial results, each for a run of
// the points of `terms`, which are its reduced dimensions. The length of a run
// is a multiple of `step`.
PartialResults SplitTerms(Sdfg& sdfg, Nest& nest, const Dimensions& terms,
                          const SymInt& parts, int64_t step, PartsLie layout);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_TERMS_H_
