#ifndef POLYLOOM_CODEGEN_CUDA_ADDRESS_H_
#define POLYLOOM_CODEGEN_CUDA_ADDRESS_H_

#include <cstdint>
#include <string>

#include "codegen/c/function.h"
#include "sdfg/sdfg.h"

namespace polyloom::cuda {

// Of a container of Storage::kSwizzled.
int64_t LineBytesOf(const Container& container);

SymInt OffsetOf(const c::Function& function, const Memlet& memlet);

// A pointer to the element, whatever the memlet's predicate.
std::string PrintAddress(c::Function& function, const Memlet& memlet);
// The same for an element of swizzled memory as if that were plain, as wgmma
// and the copy engine take it.
std::string PrintPlainAddress(c::Function& function, const Memlet& memlet);

}  // namespace polyloom::cuda

#endif  // POLYLOOM_CODEGEN_CUDA_ADDRESS_H_
