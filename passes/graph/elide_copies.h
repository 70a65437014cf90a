#ifndef POLYLOOM_PASSES_GRAPH_ELIDE_COPIES_H_
#define POLYLOOM_PASSES_GRAPH_ELIDE_COPIES_H_

#include "passes/remarks.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Where a part of an in-place input is copied out, changed and copied back,
// changes it where it lies. So a pure scatter into a key-value cache writes one
// row, and not the whole cache twice.
void ElideCopies(Sdfg& sdfg, const Remarks& remarks = {});

// Where a temporary is copied to an output and has other uses too, as what a
// forward pass saves does, those use the output.
void WriteOutputsInPlace(Sdfg& sdfg);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_GRAPH_ELIDE_COPIES_H_
