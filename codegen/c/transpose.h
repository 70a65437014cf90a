#ifndef POLYLOOM_CODEGEN_C_TRANSPOSE_H_
#define POLYLOOM_CODEGEN_C_TRANSPOSE_H_

#include <string>

#include "codegen/c/prelude.h"

namespace polyloom::c {

// A function that transposes an array of as many vectors as each has lanes, in
// place.
std::string Transpose(Prelude& prelude, Type vector);

}  // namespace polyloom::c

#endif  // POLYLOOM_CODEGEN_C_TRANSPOSE_H_
