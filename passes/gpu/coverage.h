#ifndef POLYLOOM_PASSES_GPU_COVERAGE_H_
#define POLYLOOM_PASSES_GPU_COVERAGE_H_

#include <vector>

#include "sdfg/coverage.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// One for each of the graph's inputs. It sees accesses of the form a[i + c]
// under loops with unit steps, so give it the graph before it is tiled.
std::vector<Coverage> FindCoverage(const Sdfg& sdfg);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_COVERAGE_H_
