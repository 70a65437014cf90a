#ifndef POLYLOOM_CODEGEN_OPENMP_TILES_H_
#define POLYLOOM_CODEGEN_OPENMP_TILES_H_

#include "absl/functional/function_ref.h"
#include "codegen/c/function.h"
#include "sdfg/node.h"

namespace polyloom::openmp {

// Whether `node` is a map that repeats a matrix instruction, as
// targets/instructions.h describes it.
bool MultipliesTiles(const Sdfg& sdfg, const Node& node);

// What a function with such maps starts and ends with.
void OpenTiles(c::Function& function);
void CloseTiles(c::Function& function);

// Prints such a map. `print` gets the same in vectors, for a machine that does
// not grant its tiles.
void PrintTileProduct(c::Function& function, const Node& node,
                      const Bindings& bindings,
                      absl::FunctionRef<void(const Node&)> print);

}  // namespace polyloom::openmp

#endif  // POLYLOOM_CODEGEN_OPENMP_TILES_H_
