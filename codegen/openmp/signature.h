#ifndef POLYLOOM_CODEGEN_OPENMP_SIGNATURE_H_
#define POLYLOOM_CODEGEN_OPENMP_SIGNATURE_H_

#include <string>

#include "absl/status/statusor.h"
#include "codegen/c/code.h"
#include "codegen/c/prelude.h"
#include "sdfg/sdfg.h"

namespace polyloom::openmp {

// Prints what runtime/entry_points.c needs to check a call: the tables of
// arguments and symbols, their counts, and `pl_measure`.
absl::StatusOr<std::string> PrintSignature(const Sdfg& sdfg,
                                           c::Prelude& prelude);

// `size` over the array `symbols`, in arithmetic that clears the variable `ok`
// when it overflows: a caller's sizes can be anything.
c::Code Checked(const Sdfg& sdfg, c::Prelude& prelude, const SymInt& size);

}  // namespace polyloom::openmp

#endif  // POLYLOOM_CODEGEN_OPENMP_SIGNATURE_H_
