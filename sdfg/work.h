#ifndef POLYLOOM_SDFG_WORK_H_
#define POLYLOOM_SDFG_WORK_H_

#include <vector>

#include "sdfg/call_contract.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// A formula with named parts, which keep it as short as the loops' bounds.
struct Work {
  std::vector<Definition> parts;  // Each may use those before it.
  SymInt total;
};

// About how many instructions one run of `node` takes, as a function of its
// free symbols. An operation on a vector is one, unless it goes lane by lane.
// Each loop is judged by its middle iteration, and a branch by its longer side.
Work EstimateWork(const Sdfg& sdfg, const Node& node);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_WORK_H_
