#ifndef POLYLOOM_CODEGEN_CUDA_COVERAGE_H_
#define POLYLOOM_CODEGEN_CUDA_COVERAGE_H_

#include <vector>

#include "sdfg/sdfg.h"
#include "sdfg/symbolic/predicate.h"

namespace polyloom::cuda {

// When a run is sure to reach every element of a container. Each member lists
// conditions on the graph's symbols, of which one is enough.
struct Coverage {
  std::vector<Predicate> is_accessed;
  std::vector<Predicate> is_written;
  // Before anything reads it, so that its old value does not matter.
  std::vector<Predicate> is_written_first;
};

// One for each of the graph's inputs. It sees accesses of the form a[i + c]
// under loops with unit steps, so give it the graph before it is tiled.
std::vector<Coverage> FindCoverage(const Sdfg& sdfg);

}  // namespace polyloom::cuda

#endif  // POLYLOOM_CODEGEN_CUDA_COVERAGE_H_
