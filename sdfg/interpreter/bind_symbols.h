#ifndef POLYLOOM_SDFG_INTERPRETER_BIND_SYMBOLS_H_
#define POLYLOOM_SDFG_INTERPRETER_BIND_SYMBOLS_H_

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sdfg/array.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The constant that each symbol of a valid graph has in a call with `inputs`,
// unless it is `given`.
// Fails, naming the input, on a wrong type or shape, and on a size that a
// symbol's range or divisor excludes.
absl::StatusOr<Bindings> BindSymbols(const Sdfg& sdfg,
                                     absl::Span<const Array> inputs,
                                     const Bindings& given);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_INTERPRETER_BIND_SYMBOLS_H_
