#ifndef POLYLOOM_PYTHON_BINDINGS_SUPPORT_H_
#define POLYLOOM_PYTHON_BINDINGS_SUPPORT_H_

// What the parts of `polyloom._core` share. _core.pyi describes the module.

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "nanobind/nanobind.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/pair.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/string_view.h"
#include "nanobind/stl/tuple.h"
#include "nanobind/stl/vector.h"
#include "sdfg/dtype.h"
#include "sdfg/node.h"
#include "sdfg/support/float_environment.h"

namespace polyloom::python {

namespace nb = nanobind;

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
// For what makes or reads literals.
using InDefaultFloatMode = nb::call_guard<DefaultFloatEnvironment>;

// Becomes a `polyloom.Error` at the edge of the module.
struct Failure : std::exception {
  explicit Failure(absl::Status status) : status(std::move(status)) {}

  absl::Status status;
};

inline void OrRaise(const absl::Status& status) {
  if (!status.ok()) throw Failure(status);
}

template <typename T>
T OrRaise(absl::StatusOr<T> result) {
  OrRaise(result.status());
  return *std::move(result);
}

DType ToDType(std::string_view name);

// Users' text need not be UTF-8.
nb::str ToStr(std::string_view text);

// The address, type and shape of row-major elements that Python keeps alive.
using Buffer = std::tuple<uintptr_t, std::string_view, std::vector<int64_t>>;

template <typename T>
T* AtAddress(uintptr_t address) {
  return reinterpret_cast<T*>(
      address);  // NOLINT: as PyTorch and NumPy give it.
}

// A file, a line and a label.
using Location = std::tuple<std::string, int64_t, std::string>;

inline SourceLocation ToSourceLocation(Location location) {
  return std::make_from_tuple<SourceLocation>(std::move(location));
}

void BindSdfg(nb::module_& module);
void BindBuilder(nb::module_& module);
void BindTorchGraph(nb::module_& module);
void BindSnapshot(nb::module_& module);
void BindProgram(nb::module_& module);
void BindTensorCall(nb::module_& module);

}  // namespace polyloom::python

#endif  // POLYLOOM_PYTHON_BINDINGS_SUPPORT_H_
