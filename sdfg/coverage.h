#ifndef POLYLOOM_SDFG_COVERAGE_H_
#define POLYLOOM_SDFG_COVERAGE_H_

#include <vector>

#include "sdfg/symbolic/predicate.h"

namespace polyloom {

// When a run is sure to reach every element of a container. Each member lists
// conditions on the graph's symbols, of which one is enough.
struct Coverage {
  std::vector<Predicate> is_accessed;
  std::vector<Predicate> is_written;
  // Before anything reads it, so that its old value does not matter.
  std::vector<Predicate> is_written_first;
};

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_COVERAGE_H_
