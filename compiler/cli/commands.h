#ifndef POLYLOOM_COMPILER_CLI_COMMANDS_H_
#define POLYLOOM_COMPILER_CLI_COMMANDS_H_

// The subcommands. Results go to standard output, and errors name their file.

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "compiler/compile.h"

namespace polyloom {

// The command line, parsed.
struct Request {
  std::string model;
  CompileOptions options;
  std::string output;
  std::string emit = "library";
  std::vector<std::string> inputs;
  uint64_t seed = 1;
  double seconds = 2;
  bool json = false;

  // Whether `model` has been compiled already.
  bool IsLibrary() const;
};

absl::Status CompileCommand(const Request& request);
absl::Status RunCommand(const Request& request);
absl::Status CheckCommand(const Request& request);
absl::Status BenchCommand(const Request& request);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CLI_COMMANDS_H_
