#ifndef POLYLOOM_PASSES_ALGORITHMS_STORE_ROUNDED_H_
#define POLYLOOM_PASSES_ALGORITHMS_STORE_ROUNDED_H_

#include "passes/analysis/usage.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// If all that reads the temporary behind `result` only rounds it to a half, the
// temporary becomes such halves, which its writer then has to store. Where that
// leaves one plain copy, `result` becomes the copy's destination.
void StoreRounded(Sdfg& sdfg, const Usage& usage, BodyEdits& edits,
                  View& result);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_ALGORITHMS_STORE_ROUNDED_H_
