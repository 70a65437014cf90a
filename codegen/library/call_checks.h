#ifndef POLYLOOM_CODEGEN_LIBRARY_CALL_CHECKS_H_
#define POLYLOOM_CODEGEN_LIBRARY_CALL_CHECKS_H_

#include <cstdint>
#include <string>

#include "codegen/c/code.h"
#include "codegen/c/prelude.h"
#include "sdfg/call_contract.h"
#include "sdfg/sdfg.h"

namespace polyloom::library {

// Prints the start of a routine's body, which returns false unless `contract`
// holds and there is `least_work` to do. What follows may use the variables
// `symbols`, `spans` (the inputs first), `work`, `arena` (its size) and `ok`.
// Returns the routine's parameters, among which `p0`, `p1`, ... are the inputs.
std::string PrintChecks(const Sdfg& sdfg, const CallContract& contract,
                        int64_t least_work, c::Prelude& prelude,
                        c::Writer& out);

// The definitions that those checks use.
std::string RoutineRuntime();

}  // namespace polyloom::library

#endif  // POLYLOOM_CODEGEN_LIBRARY_CALL_CHECKS_H_
