#ifndef POLYLOOM_FRONTENDS_C_REGION_H_
#define POLYLOOM_FRONTENDS_C_REGION_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "frontends/c/liveness.h"
#include "frontends/c/syntax/syntax.h"
#include "frontends/c/threading.h"
#include "sdfg/call_contract.h"
#include "sdfg/sdfg.h"

namespace polyloom::c_frontend {

// Statements of a C file, and a graph that can stand in for them.
struct Region {
  TextRange range;
  SourceLocation location;
  Sdfg sdfg;
  CallContract contract;
  // C expressions for the start of the region. The premises must be true, in
  // order, before the arguments of the contract's call are evaluated.
  std::vector<std::string> premises;
  std::vector<std::string> arguments;
  // The source's subscripts where the graph has others, as "a[i*n + j]" for
  // "a[i][j]". Both are from Spell().
  std::map<std::string, std::string> spellings;
  // About the contract's work, once the premises hold. Empty if that is fixed.
  std::string rough_work;
  Threading threading;
  // If `range` starts with a preprocessor directive, the number of its line.
  std::optional<int64_t> line_of_directive;
};

// An element of an array, or a scalar, as C writes it.
std::string Spell(std::string_view name, const Indices& subscripts);

// The graph is valid. An error is "file:line: reason".
absl::StatusOr<Region> BuildRegion(Run run, const Function& function);

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_REGION_H_
