#ifndef POLYLOOM_CODEGEN_C_INDEX_H_
#define POLYLOOM_CODEGEN_C_INDEX_H_

#include <string>

#include "codegen/c/code.h"
#include "codegen/c/function.h"
#include "codegen/c/prelude.h"
#include "sdfg/symbolic/predicate.h"
#include "sdfg/symbolic/sym_int.h"

namespace polyloom::c {

// An int64_t; or an int32_t, if `index` is constant or the dialect has narrow
// indices, and the ranges of its symbols prove that no step of it overflows.
Code PrintIndex(Function& function, const SymInt& index);
// The same as an int64_t, for an `index` that is not constant.
Code PrintWideIndex(Function& function, const SymInt& index);
Code PrintPredicate(Function& function, const Predicate& predicate);

// The function of two integers that computes an atom other than a symbol. It
// never traps: a division by zero gives zero.
std::string AtomHelper(Prelude& prelude, Atom::Kind kind,
                       DType dtype = DType::kInt64);

}  // namespace polyloom::c

#endif  // POLYLOOM_CODEGEN_C_INDEX_H_
