#ifndef POLYLOOM_COMPILER_CLI_C_COMMANDS_H_
#define POLYLOOM_COMPILER_CLI_C_COMMANDS_H_

// `run`, `check` and `bench` on a C file: as a whole program if it has a
// `main`, and else region by region.

#include "absl/status/status.h"
#include "compiler/c_source.h"
#include "compiler/cli/commands.h"

namespace polyloom {

// Whether a region cannot run on its own at the sizes that were guessed for it.
bool IsTooLarge(const Sdfg& region);

// Its remarks go to standard error.
CSourceOptions CSourceOptionsOf(const Request& request);

absl::Status RunCCommand(const Request& request);
absl::Status CheckCCommand(const Request& request);
absl::Status BenchCCommand(const Request& request);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CLI_C_COMMANDS_H_
