#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_BUILTINS_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_BUILTINS_H_

// Python's functions of lists, dicts, strings and numbers. The structure of
// these is known while lowering, so only numbers leave a trace in the graph.

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "frontends/torch/aten/graph.h"

namespace polyloom::torch {

// The "add" of "_operator.add", if `op` is a function of Python.
std::optional<std::string_view> BuiltinName(std::string_view op);

// The int that stands for a type in TorchScript. The builtin "dtype" undoes it.
int64_t ScriptCode(DType dtype);

// Whether the result of a builtin replaces its first operand.
bool ChangesFirstOperand(std::string_view name);

absl::StatusOr<Argument> ApplyBuiltin(std::string_view name,
                                      const Argument::List& operands);

// Whether both are the same tensor, or values that are sure to be equal.
bool AreSame(const Argument& a, const Argument& b);

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_BUILTINS_H_
