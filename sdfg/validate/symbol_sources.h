#ifndef POLYLOOM_SDFG_VALIDATE_SYMBOL_SOURCES_H_
#define POLYLOOM_SDFG_VALIDATE_SYMBOL_SOURCES_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// A dimension of an input whose size is scale*symbol + offset.
struct SymbolSource {
  Symbol symbol;
  size_t input = 0;  // A position in Sdfg::Inputs().
  size_t axis = 0;
  int64_t scale = 1;
  int64_t offset = 0;
};

// Where a call finds each of the graph's symbols: the first such dimension.
// A symbol that is `given`, or whose range is one value, needs none; any other
// without one is an error.
absl::StatusOr<std::vector<SymbolSource>> FindSymbolSources(
    const Sdfg& sdfg, const Bindings& given = {});

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_VALIDATE_SYMBOL_SOURCES_H_
