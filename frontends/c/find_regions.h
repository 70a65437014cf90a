#ifndef POLYLOOM_FRONTENDS_C_FIND_REGIONS_H_
#define POLYLOOM_FRONTENDS_C_FIND_REGIONS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "frontends/c/region.h"
#include "frontends/c/syntax/syntax.h"

namespace polyloom::c_frontend {

struct Findings {
  std::vector<Region> regions;  // In the order of the text, and apart.
  // Why loops are in no region: "file:line: reason".
  std::vector<std::string> remarks;
};

// Finds the longest runs of statements that can become graphs: between
// `#pragma scop` and `#pragma endscop`, or anywhere in a file without them.
// Leaves out those that never make `least_work` assignments.
Findings FindRegions(const File& file, int64_t least_work);

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_FIND_REGIONS_H_
