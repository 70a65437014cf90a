#include "compiler/cc/compile_commands.h"

#include <filesystem>
#include <string>
#include <vector>

#include "compiler/cc/arguments.h"
#include "compiler/files.h"
#include "nlohmann/json.hpp"
#include "sdfg/support/status.h"

namespace polyloom {

absl::StatusOr<std::vector<SourceCommand>> ReadCompileCommands(
    const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  const std::filesystem::path home =
      std::filesystem::absolute(path).parent_path();
  std::vector<SourceCommand> commands;
  try {
    for (const nlohmann::json& entry :
         nlohmann::json::parse(text).get<std::vector<nlohmann::json>>()) {
      const Words words =
          entry.contains("arguments")
              ? entry["arguments"].get<Words>()
              : SplitWords(entry.at("command").get<std::string>());
      // The compiler's own name passes for an input that is not C.
      for (const std::string& source :
           CcArguments::Parse(words).With({Use::kCSource})) {
        commands.push_back(
            {home / entry.at("directory").get<std::string>(), source, words});
      }
    }
  } catch (const nlohmann::json::exception& error) {
    return Invalid(path, ": is no compilation database: ", error.what());
  }
  return commands;
}

}  // namespace polyloom
