#ifndef POLYLOOM_CODEGEN_C_MASKS_H_
#define POLYLOOM_CODEGEN_C_MASKS_H_

// The functions for vectors of which only some lanes are active. They use the
// instructions of AVX-512 or AVX where the file defines PL_AVX512 or PL_AVX.
// Elsewhere, as with NEON, a full mask moves a vector, and any other moves lane
// by lane. Each of these returns the name of its function.

#include <cstdint>
#include <string>

#include "codegen/c/prelude.h"

namespace polyloom::c {

// bool (mask)
std::string AnyLane(Prelude& prelude, int64_t lanes);

// bool (mask): the same, but always true with AVX-512, where a few operations
// under an empty mask cost less than a branch that is hard to predict.
std::string MayRunLightCode(Prelude& prelude, int64_t lanes);

// vector (uint64_t address, mask), with zeros in the other lanes.
std::string MaskedLoad(Prelude& prelude, Type vector);

// void (uint64_t address, mask, vector)
std::string MaskedStore(Prelude& prelude, Type vector);

// void (void), which keeps GCC from vectorizing the loop around it.
std::string KeepScalar(Prelude& prelude);

}  // namespace polyloom::c

#endif  // POLYLOOM_CODEGEN_C_MASKS_H_
