#include "sdfg/validate/symbol_sources.h"

#include <cstddef>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "sdfg/support/status.h"

namespace polyloom {

absl::StatusOr<std::vector<SymbolSource>> FindSymbolSources(
    const Sdfg& sdfg, const Bindings& given) {
  std::vector<SymbolSource> sources;
  absl::flat_hash_set<std::string> found;
  for (const auto& [name, value] : given) found.insert(name);
  const std::vector<ContainerId> inputs = sdfg.Inputs();
  for (size_t input = 0; input < inputs.size(); ++input) {
    const Shape& shape = sdfg[inputs[input]].shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis].terms().size() != 1) continue;
      const auto& [scale, factors] = shape[axis].terms().front();
      const Atom& atom = *factors.front();
      if (factors.size() == 1 && atom.kind == Atom::Kind::kSymbol &&
          found.insert(atom.symbol.name).second) {
        sources.push_back(
            {atom.symbol, input, axis, scale, shape[axis].constant_term()});
      }
    }
  }
  for (const Symbol& symbol : sdfg.symbols) {
    if (!found.contains(symbol.name) && !SymInt(symbol).AsConstant()) {
      return Invalid("symbol ", symbol.name,
                     " is unknown in a call: no input has a size c*",
                     symbol.name, " + k");
    }
  }
  return sources;
}

}  // namespace polyloom
