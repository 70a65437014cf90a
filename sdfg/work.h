#ifndef POLYLOOM_SDFG_WORK_H_
#define POLYLOOM_SDFG_WORK_H_

#include "sdfg/sdfg.h"

namespace polyloom {

// About how many instructions one run of `node` takes, as a function of its
// free symbols. An operation on a vector is one, unless it goes lane by lane.
// Each loop is judged by its middle iteration, and a branch by its longer side.
SymInt Work(const Sdfg& sdfg, const Node& node);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_WORK_H_
