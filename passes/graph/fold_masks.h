#ifndef POLYLOOM_PASSES_GRAPH_FOLD_MASKS_H_
#define POLYLOOM_PASSES_GRAPH_FOLD_MASKS_H_

#include "passes/remarks.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Takes what depends on no input out of the masks of attention nodes, however
// it is computed. A mask, or a part that is joined to one by `and` or `+`,
//
// - is dropped if it changes no score;
// - becomes the attribute "causal" if it is that triangle;
// - and else, if it is the whole mask, becomes a constant.
void FoldMasks(Sdfg& sdfg, const Remarks& remarks = {});

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_GRAPH_FOLD_MASKS_H_
