#ifndef POLYLOOM_PASSES_GRAPH_SPLIT_AT_CONDITIONS_H_
#define POLYLOOM_PASSES_GRAPH_SPLIT_AT_CONDITIONS_H_

#include "sdfg/sdfg.h"

namespace polyloom {

// Cuts a pointwise nest into a few parts along one dimension, where that
// decides its conditions. So each part of a concatenation is a copy, into which
// its producer is inlined: the producer then writes straight into the whole.
void SplitAtConditions(Sdfg& sdfg);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_GRAPH_SPLIT_AT_CONDITIONS_H_
