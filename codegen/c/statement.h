#ifndef POLYLOOM_CODEGEN_C_STATEMENT_H_
#define POLYLOOM_CODEGEN_C_STATEMENT_H_

#include "codegen/c/function.h"
#include "sdfg/node.h"

namespace polyloom::c {

// Prints `node`, which is valid and free of library nodes, for one thread. A
// map's dimensions other than vector and unrolled ones are perfectly nested
// `for` loops, so a target may put a pragma in front of them.
void PrintStatement(Function& function, const Node& node);

// Declares the symbol in the current block.
void PrintLet(Function& function, const Let& let);

// Opens the block of `loop`, and leaves its body to the caller.
void OpenLoop(Function& function, const Loop& loop);

}  // namespace polyloom::c

#endif  // POLYLOOM_CODEGEN_C_STATEMENT_H_
