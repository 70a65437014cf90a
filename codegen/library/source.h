#ifndef POLYLOOM_CODEGEN_LIBRARY_SOURCE_H_
#define POLYLOOM_CODEGEN_LIBRARY_SOURCE_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "codegen/c/prelude.h"
#include "codegen/library/weights.h"
#include "sdfg/sdfg.h"

namespace polyloom::library {

// A library with the interface of docs/c-interface.md.
struct Source {
  std::string source;  // Self-contained.
  std::string header;
  WeightsFile weights;
  // The name under which the library expects `weights` beside it.
  std::string weights_file;
};

struct Settings {
  // The library's functions are named after it, as far as C allows.
  std::string name;
  std::string metadata;
  int threads = 0;
  bool has_device = false;
};

// The identifier that starts the functions of the library called `name`.
std::string PrefixOf(std::string_view name);

// A heading in generated source.
std::string Section(std::string_view title);

// Puts what all targets share around a target's own `code`, which defines what
// runtime/entry_points.c asks for, with helpers from `prelude`.
absl::StatusOr<Source> Assemble(const Sdfg& sdfg, const Settings& settings,
                                WeightsFile weights, c::Prelude& prelude,
                                std::string_view code);

}  // namespace polyloom::library

#endif  // POLYLOOM_CODEGEN_LIBRARY_SOURCE_H_
