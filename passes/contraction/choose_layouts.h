#ifndef POLYLOOM_PASSES_CONTRACTION_CHOOSE_LAYOUTS_H_
#define POLYLOOM_PASSES_CONTRACTION_CHOOSE_LAYOUTS_H_

#include "sdfg/sdfg.h"
#include "targets/cpu.h"

namespace polyloom {

// Orders the dimensions of each temporary in memory. A contraction's result
// has its columns innermost, which makes a convolution's channels-last. Every
// other nest stores in the order in which it reads, so that this layout
// spreads through the graph with no transpose between layers.
void ChooseLayouts(Sdfg& sdfg, const Target& target);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_CHOOSE_LAYOUTS_H_
