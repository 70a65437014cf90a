#ifndef POLYLOOM_CODEGEN_LIBRARY_SIGNATURE_H_
#define POLYLOOM_CODEGEN_LIBRARY_SIGNATURE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "codegen/c/code.h"
#include "codegen/c/prelude.h"
#include "sdfg/sdfg.h"

namespace polyloom::library {

// The inputs, then the outputs.
std::vector<ContainerId> ArgumentsOf(const Sdfg& sdfg);

// What the array `symbols` of a call holds: the graph's symbols, then those of
// the lets that the shapes of outputs use.
std::vector<Symbol> SymbolsOfCall(const Sdfg& sdfg);

// Prints what runtime/arguments.c needs to check a call.
absl::StatusOr<std::string> PrintSignature(const Sdfg& sdfg,
                                           c::Prelude& prelude);

// `size` over the array `symbols`, in arithmetic that clears the variable `ok`
// when it overflows: a caller's sizes can be anything.
c::Code Checked(absl::Span<const Symbol> symbols, c::Prelude& prelude,
                const SymInt& size);

// The sizes of which the arena's is the greatest.
std::vector<SymInt> ArenaEnds(const Sdfg& sdfg);

}  // namespace polyloom::library

#endif  // POLYLOOM_CODEGEN_LIBRARY_SIGNATURE_H_
