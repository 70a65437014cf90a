#ifndef POLYLOOM_FRONTENDS_TORCH_PT2_SIZE_EXPRESSION_H_
#define POLYLOOM_FRONTENDS_TORCH_PT2_SIZE_EXPRESSION_H_

// The syntaxes of symbolic sizes in an exported program: SymPy's constructors,
// as in `Add(Symbol('s6', integer=True), Integer(1))`, and Python's operators,
// as in `2*s6 + 1` and `L['x'].size()[0] // 4`.

#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "sdfg/scalar.h"
#include "sdfg/symbolic/sym_int.h"

namespace polyloom::torch {

// Gives the value of a name such as "s6" or "L['x'].size()[0]".
using SizeLookup = absl::FunctionRef<absl::StatusOr<SymInt>(std::string_view)>;

absl::StatusOr<SymInt> ParseSize(std::string_view text, SizeLookup lookup);

// A bool, as in `2 < s0 <= 9 or Eq(Mod(s0, 4), 0)`.
absl::StatusOr<Scalar> ParseCondition(std::string_view text, SizeLookup lookup);

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_PT2_SIZE_EXPRESSION_H_
