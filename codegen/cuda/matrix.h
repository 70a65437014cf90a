#ifndef POLYLOOM_CODEGEN_CUDA_MATRIX_H_
#define POLYLOOM_CODEGEN_CUDA_MATRIX_H_

#include "codegen/c/function.h"
#include "sdfg/node.h"

namespace polyloom::cuda {

// Prints a map of Schedule::kMatrix, which all lanes of a warp run together.
// `thread` numbers the threads of the block.
void PrintMatrixProduct(c::Function& function, const Map& map,
                        const Symbol& thread, const Bindings& bindings);

}  // namespace polyloom::cuda

#endif  // POLYLOOM_CODEGEN_CUDA_MATRIX_H_
