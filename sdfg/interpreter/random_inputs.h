#ifndef POLYLOOM_SDFG_INTERPRETER_RANDOM_INPUTS_H_
#define POLYLOOM_SDFG_INTERPRETER_RANDOM_INPUTS_H_

#include <cstdint>
#include <vector>

#include "sdfg/array.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Floats in [-1, 1), signed integers in [-9, 9], unsigned ones in [0, 9]. A
// seed gives the same values everywhere, and for float32 and float64 alike.
Array RandomArray(DType dtype, std::vector<int64_t> shape, uint64_t seed);

// One array for each input of a valid graph, with its symbols at their typical
// values.
std::vector<Array> RandomInputs(const Sdfg& sdfg, uint64_t seed);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_INTERPRETER_RANDOM_INPUTS_H_
