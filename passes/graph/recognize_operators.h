#ifndef POLYLOOM_PASSES_GRAPH_RECOGNIZE_OPERATORS_H_
#define POLYLOOM_PASSES_GRAPH_RECOGNIZE_OPERATORS_H_

#include "passes/remarks.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Finds layer norm, RMS norm, log-softmax, attention and GELU where the top
// level of a graph spells them as small operators, and puts the library node,
// or for GELU the one formula, in their place. It runs before library nodes are
// expanded.
//
// Rounding may change. No cast is looked through, but for those by which a
// log-softmax computes on halves. Nothing matches that would be computed twice
// because something else reads a part of it.
void RecognizeOperators(Sdfg& sdfg, const Remarks& remarks = {});

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_GRAPH_RECOGNIZE_OPERATORS_H_
