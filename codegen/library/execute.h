#ifndef POLYLOOM_CODEGEN_LIBRARY_EXECUTE_H_
#define POLYLOOM_CODEGEN_LIBRARY_EXECUTE_H_

// Parts of `pl_execute`, the function that calls a graph's kernels. On every
// target its parameter `pl_this` has the members `inputs` and `outputs`, whose
// elements have `data`, and `symbols`, `weights` and `arena`.

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "codegen/c/code.h"
#include "codegen/c/function.h"
#include "codegen/library/weights.h"
#include "sdfg/sdfg.h"

namespace polyloom::library {

// Fails if `node` uses a temporary that has no place in the arena.
absl::Status CheckPlaced(const Sdfg& sdfg, const Node& node);

// A comment for each source location in `node`.
std::vector<std::string> LocationComments(const Node& node);

// The statement that hands the declared symbol of `let` to the caller, or
// nothing if no output's shape uses it.
std::string ReportLet(c::Function& execute, const Let& let);

using OffsetPrinter =
    absl::FunctionRef<c::Code(c::Function& execute, const SymInt& offset)>;

// Defines the sizes and pointers that `execute` has mentioned.
std::string Declarations(c::Function& execute, const WeightsFile& weights);
std::string Declarations(c::Function& execute, const WeightsFile& weights,
                         OffsetPrinter print_arena_offset);

}  // namespace polyloom::library

#endif  // POLYLOOM_CODEGEN_LIBRARY_EXECUTE_H_
