#ifndef POLYLOOM_CODEGEN_C_INDEX_H_
#define POLYLOOM_CODEGEN_C_INDEX_H_

#include <string>

#include "codegen/c/code.h"
#include "codegen/c/function.h"
#include "codegen/c/prelude.h"
#include "sdfg/symbolic/predicate.h"
#include "sdfg/symbolic/sym_int.h"

namespace polyloom::c {

// An int64_t, or a narrower literal if `index` is constant.
Code PrintIndex(Function& function, const SymInt& index);
Code PrintPredicate(Function& function, const Predicate& predicate);

// The function of two int64_t that computes an atom other than a symbol. It
// never traps: a division by zero gives zero.
std::string AtomHelper(Prelude& prelude, Atom::Kind kind);

}  // namespace polyloom::c

#endif  // POLYLOOM_CODEGEN_C_INDEX_H_
