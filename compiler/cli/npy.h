#ifndef POLYLOOM_COMPILER_CLI_NPY_H_
#define POLYLOOM_COMPILER_CLI_NPY_H_

// NumPy's files.

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sdfg/array.h"

namespace polyloom {

using NamedArray = std::pair<std::string, Array>;

// Reads the bytes of a .npy file of either byte order, in C or Fortran order.
absl::StatusOr<Array> ParseNpy(std::string_view bytes);

// The bytes of a .npy file.
std::string ToNpy(const Array& array);

// The bytes of a .npz file that holds `arrays` in their order.
absl::StatusOr<std::string> ToNpz(absl::Span<const NamedArray> arrays);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CLI_NPY_H_
