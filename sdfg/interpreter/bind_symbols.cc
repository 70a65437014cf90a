#include "sdfg/interpreter/bind_symbols.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/strings/escaping.h"
#include "sdfg/support/status.h"
#include "sdfg/validate/symbol_sources.h"

namespace polyloom {
namespace {

template <typename... Pieces>
absl::Status Mismatch(const Container& input, const Array& given,
                      const Pieces&... reason) {
  return Invalid("input ", absl::Utf8SafeCEscape(input.name), " must be a ",
                 TypeString(input.dtype, input.shape), reason..., ", not a ",
                 given.TypeString());
}

absl::StatusOr<int64_t> Solve(const SymbolSource& source,
                              const Container& input, const Array& given) {
  const Symbol& symbol = source.symbol;
  const SymInt scaled = SymInt(given.shape()[source.axis]) - source.offset;
  if (Mod(scaled, source.scale) != 0) return Mismatch(input, given);
  const int64_t value = FloorDiv(scaled, source.scale).constant_term();
  if (!symbol.range.Contains(value)) {
    return Mismatch(input, given, " with ", symbol.name, " in ",
                    symbol.range.ToString());
  }
  if (value % symbol.divisor != 0) {
    return Mismatch(input, given, " with ", symbol.name, " a multiple of ",
                    symbol.divisor);
  }
  return value;
}

}  // namespace

absl::StatusOr<Bindings> BindSymbols(const Sdfg& sdfg,
                                     absl::Span<const Array> inputs,
                                     const Bindings& given) {
  const std::vector<ContainerId> ids = sdfg.Inputs();
  if (inputs.size() != ids.size()) {
    return Invalid("the program takes ", ids.size(), " inputs, not ",
                   inputs.size());
  }
  for (size_t i = 0; i < ids.size(); ++i) {
    const Container& input = sdfg[ids[i]];
    if (inputs[i].dtype() != input.dtype ||
        inputs[i].shape().size() != input.shape.size()) {
      return Mismatch(input, inputs[i]);
    }
  }

  for (const Symbol& symbol : sdfg.symbols) {
    const auto found = given.find(symbol.name);
    if (found == given.end()) continue;
    const std::optional<int64_t> value = found->second.AsConstant();
    if (!value || !symbol.range.Contains(*value) ||
        *value % symbol.divisor != 0) {
      return Invalid("symbol ", symbol.name, " cannot be ", found->second);
    }
  }
  Bindings bindings = given;
  ASSIGN_OR_RETURN(const auto sources, FindSymbolSources(sdfg, given));
  for (const SymbolSource& source : sources) {
    ASSIGN_OR_RETURN(
        bindings[source.symbol.name],
        Solve(source, sdfg[ids[source.input]], inputs[source.input]));
  }

  for (size_t i = 0; i < ids.size(); ++i) {
    const Container& input = sdfg[ids[i]];
    for (size_t axis = 0; axis < input.shape.size(); ++axis) {
      const SymInt& size = input.shape[axis];
      const SymInt wanted = Substitute(size, bindings);
      if (wanted == inputs[i].shape()[axis]) continue;
      if (size == wanted) return Mismatch(input, inputs[i]);
      return Mismatch(input, inputs[i], " with ", size, " = ", wanted);
    }
  }
  return bindings;
}

}  // namespace polyloom
