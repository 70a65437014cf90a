#ifndef POLYLOOM_FRONTENDS_ONNX_LOWERING_NARROW_TYPES_H_
#define POLYLOOM_FRONTENDS_ONNX_LOWERING_NARROW_TYPES_H_

// Integers of 4 bits and floats of 8 stay in containers of bytes. Formulas
// decode them where they are read, so that weights stay narrow in memory.

#include <optional>
#include <string_view>

#include "frontends/onnx/lowering/arguments.h"

namespace polyloom::onnx {

std::optional<NarrowType> NarrowTypeOf(const Arguments& a,
                                       std::string_view input);

// An input of any type. Narrow integers come as int8 or uint8, and narrow
// floats as float32.
Tensor Decoded(const Arguments& a, std::string_view input);

// Casts `x` to `type`, as the attribute "saturate" says. The lowering must
// return these bytes as its first result.
Tensor EncodedResult(Arguments& a, const Tensor& x, NarrowType type);

// The first `count` unsigned fields of 2, 4 or 8 `bits` along the last axis of
// `bytes`, from the lowest bits of each byte up.
Tensor Unpacked(const Tensor& bytes, int bits, const SymInt& count);

}  // namespace polyloom::onnx

#endif  // POLYLOOM_FRONTENDS_ONNX_LOWERING_NARROW_TYPES_H_
