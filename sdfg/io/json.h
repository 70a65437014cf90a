#ifndef POLYLOOM_SDFG_IO_JSON_H_
#define POLYLOOM_SDFG_IO_JSON_H_

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The newest version of the format, which docs/ir.md describes.
inline constexpr int kJsonVersion = 1;

// The stored form. FromJson() gives back an equal graph, bit for bit.
std::string ToJson(const Sdfg& sdfg);

// The same, with what `encode` gives in the place of each tensor's base64.
using TensorEncoder = absl::FunctionRef<std::string(const Array&)>;
std::string ToJson(const Sdfg& sdfg, TensorEncoder encode);

// Errors name the damaged part, as in "$.body[2].dimensions[0].end". The result
// is only well formed: Validate() it before any other use.
absl::StatusOr<Sdfg> FromJson(std::string_view text);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_IO_JSON_H_
