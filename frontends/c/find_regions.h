#ifndef POLYLOOM_FRONTENDS_C_FIND_REGIONS_H_
#define POLYLOOM_FRONTENDS_C_FIND_REGIONS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "frontends/c/region.h"
#include "frontends/c/syntax/syntax.h"

namespace polyloom::c_frontend {

// A loop that is in no region. It stands for the loops inside it that have the
// same reason.
struct LeftLoop {
  SourceLocation location;
  std::string reason;  // It may start with the place at fault: "file:line: ".
  // Whether it does arithmetic on arrays, unlike one that reads a file.
  bool computes = true;
};

struct Findings {
  std::vector<Region> regions;  // In the order of the text, and apart.
  // Why loops are in no region: "file:line: reason".
  std::vector<std::string> remarks;
  // Also those that deserve no remark, as small ones do not.
  std::vector<LeftLoop> left;
};

// Finds the longest runs of statements that can become graphs: between
// `#pragma scop` and `#pragma endscop`, or anywhere in a file without them.
// Leaves out those that never make `least_work` assignments.
// `judge` sees each in turn, and may give a reason to leave it.
Findings FindRegions(
    const File& file, int64_t least_work,
    absl::FunctionRef<absl::Status(Region&)> judge = [](Region&) {
      return absl::OkStatus();
    });

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_FIND_REGIONS_H_
