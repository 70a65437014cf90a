#ifndef POLYLOOM_CODEGEN_LIBRARY_ROUTINE_H_
#define POLYLOOM_CODEGEN_LIBRARY_ROUTINE_H_

// A routine is a graph as a function in someone else's C file. It either runs
// the graph and returns true, or does nothing and returns false.

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "sdfg/call_contract.h"
#include "sdfg/sdfg.h"

namespace polyloom::library {

// Gives `sdfg` the symbols of `contract`. Fails if it needs more than a C file
// has, such as weights.
absl::Status BindToContract(Sdfg& sdfg, const CallContract& contract);

// What generated code has to know of the file that it stands in.
struct FileScope {
  // Starts every name that is defined. The file must have none such.
  std::string prefix = "polyloom_";
  // The macros that the compiler's command line defines.
  std::vector<std::string> macros;
  bool is_cpp = false;
};

// Makes `code` fit the very top of a file, where none of its macros or names
// exist yet. The result includes no header, and leaves macros and warnings as
// it found them. `data` goes first, and has the prefix on its names already.
std::string Isolate(std::string_view code, const FileScope& scope,
                    std::string_view data = "");

}  // namespace polyloom::library

#endif  // POLYLOOM_CODEGEN_LIBRARY_ROUTINE_H_
