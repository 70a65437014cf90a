#ifndef POLYLOOM_COMPILER_CC_COMPILE_COMMANDS_H_
#define POLYLOOM_COMPILER_CC_COMPILE_COMMANDS_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/cc/process.h"

namespace polyloom {

struct SourceCommand {
  std::filesystem::path folder;  // In which it runs.
  std::string source;
  Words arguments;
};

// Those that compile C, of a compilation database such as CMake writes.
absl::StatusOr<std::vector<SourceCommand>> ReadCompileCommands(
    const std::string& path);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CC_COMPILE_COMMANDS_H_
