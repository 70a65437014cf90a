#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_NUMBERS_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_NUMBERS_H_

// Python's arithmetic on bools, ints and floats, of which some are known only
// in a call. Constants are folded, and ints stay symbolic wherever that is
// exact. One that does not, such as int(0.3*n), is a Scalar of type int64.

#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "frontends/torch/aten/graph.h"
#include "sdfg/scalar.h"

namespace polyloom::torch {

bool IsNumber(const Argument& argument);

// A number as a bool, an int64 or a float64.
Scalar ScalarOf(const Argument& number);

// `function` is named as in the modules operator, math, builtins and torch,
// without the module: "floordiv", "ceil", "max", "sym_float".
absl::StatusOr<Argument> ApplyToNumbers(std::string_view function,
                                        const Argument::List& operands);

// If `value` is known to lie between zero and a size, that size.
std::optional<SymInt> UpperBound(const Scalar& value);

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_NUMBERS_H_
