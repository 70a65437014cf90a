#ifndef POLYLOOM_FRONTENDS_ONNX_LOWERING_FLOAT8_H_
#define POLYLOOM_FRONTENDS_ONNX_LOWERING_FLOAT8_H_

// Formulas between float32 and the floats of 8 bits, which lie in uint8.

#include <cstdint>

#include "frontends/onnx/model.h"
#include "sdfg/builder/tensor.h"

namespace polyloom::onnx {

// What becomes the largest number, if it is beyond that.
enum class Saturation : uint8_t {
  kNone,  // It becomes infinite, or NaN in a type without infinities.
  kAll,
  // The same, but infinities become NaN in the types with an unsigned zero.
  kUnlessUnsignedZero,
};

Tensor FromFloat8(const Tensor& bytes, NarrowType type);
// Rounds to the nearest number, and a tie to the even one.
Tensor ToFloat8(const Tensor& x, NarrowType type, Saturation saturation);

}  // namespace polyloom::onnx

#endif  // POLYLOOM_FRONTENDS_ONNX_LOWERING_FLOAT8_H_
