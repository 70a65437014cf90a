#ifndef POLYLOOM_COMPILER_CLI_COMMANDS_H_
#define POLYLOOM_COMPILER_CLI_COMMANDS_H_

// The subcommands. Results go to standard output, and errors name their file.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "compiler/cli/progress.h"
#include "compiler/compile.h"
#include "compiler/import.h"
#include "compiler/program.h"
#include "frontends/c/syntax/language.h"

namespace polyloom {

// The command line, parsed.
struct Request {
  std::string model;
  ImportOptions import;
  CompileOptions options;
  bool has_target = false;  // Whether it was given.
  std::string output;
  std::string emit = "library";
  std::vector<std::string> c_flags;   // -I and -D, in order.
  std::vector<std::string> cc_flags;  // As `polyloom cc` would get them.
  bool takes_all_loops = false;
  std::vector<std::string> companions;  // What a C program is linked with.
  std::vector<std::string> program_arguments;
  double tolerance = 1e-6;
  std::vector<std::string> inputs;
  uint64_t seed = 1;
  double seconds = 2;
  double tuning_seconds = 60;
  std::string recipes;  // A file, "none", or empty for the usual file.
  bool json = false;
  bool profile = false;
  std::string trace;
  std::optional<size_t> cut;  // The number of a kernel.
  std::string cut_folder;

  // Whether `model` has been compiled already.
  bool IsLibrary() const;
  bool IsC() const;  // Or C++.
  Language language() const;
  bool IsCompilationDatabase() const;
};

absl::Status CompileCommand(const Request& request);
absl::Status RunCommand(const Request& request);
absl::Status CheckCommand(const Request& request);
absl::Status BenchCommand(const Request& request);
absl::Status ProfileCommand(const Request& request);
absl::Status TuneCommand(const Request& request);
absl::Status ExplainCommand(const Request& request);

// Fails if writing to `output` would replace a file that the request reads.
absl::Status CheckIsNoInput(const Request& request, const std::string& output);

// On standard error.
void PrintRemark(const Remark& remark);

// The request's options, reporting to `progress`, which starts on the import.
CompileOptions Reporting(const Request& request, Progress& progress);

// Inputs on which `program` has run: the request's files, or else random ones.
absl::StatusOr<std::vector<Array>> CallInputs(const Request& request,
                                              const Program& program);

// Prints a verdict for each result of `sdfg`, with `prefix` before its name.
absl::Status CheckGraph(const Request& request, const Sdfg& sdfg,
                        const CompileOptions& options,
                        std::string_view prefix = "");

// The milliseconds of each call, sorted.
absl::StatusOr<std::vector<double>> TimeProgram(const Request& request,
                                                const Program& program);

// Prints sorted milliseconds, and compares them with `plain` ones if given.
void PrintTimes(const Request& request, std::string_view name,
                const std::vector<double>& times,
                const std::vector<double>& plain = {});

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CLI_COMMANDS_H_
