#ifndef POLYLOOM_COMPILER_CC_WHOLE_PROGRAM_H_
#define POLYLOOM_COMPILER_CC_WHOLE_PROGRAM_H_

// Running, checking and timing a C file that has a `main`.

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/cc/process.h"
#include "compiler/compile.h"
#include "frontends/c/syntax/language.h"

namespace polyloom {

// It is built with -O3 for `options.cpu`: "optimized" by `polyloom cc`, and
// "plain" by the real compiler.
struct WholeProgram {
  Words compiler_arguments;  // Sources, -I, -D and libraries.
  Words arguments;           // For `main`.
  CompileOptions options;
  std::string recipes;  // For --recipes, if not empty.
  bool takes_all_loops = false;
  Language language = Language::kC;
};

// Whether the file itself has a `main`, under the -I and -D of `flags`.
absl::StatusOr<bool> HasMain(const std::string& source, Language language,
                             const Words& flags);

// Runs the optimized build, and returns its exit status.
absl::StatusOr<int> RunWholeProgram(const WholeProgram& program);

// Compares what the two builds print, standard output then standard error, and
// returns a summary. The error gives the first difference.
absl::StatusOr<std::string> CheckWholeProgram(const WholeProgram& program,
                                              double tolerance);

// Sorted milliseconds, from start to exit.
struct ProgramTimes {
  std::vector<double> optimized;
  std::vector<double> plain;
};

// Runs the two builds in turns, at least once each, for about `seconds`.
absl::StatusOr<ProgramTimes> TimeWholeProgram(const WholeProgram& program,
                                              double seconds);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CC_WHOLE_PROGRAM_H_
