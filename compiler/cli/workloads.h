#ifndef POLYLOOM_COMPILER_CLI_WORKLOADS_H_
#define POLYLOOM_COMPILER_CLI_WORKLOADS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/cli/commands.h"
#include "compiler/profile/instrumented.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// A graph that can be timed in this process.
struct Workload {
  std::string name;
  Sdfg sdfg;
  InputsFor inputs_for;
};

// The model, or each region of a C file on its own. They refer to `request`.
absl::StatusOr<std::vector<Workload>> WorkloadsOf(const Request& request);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CLI_WORKLOADS_H_
