// Operators whose every result comes from one element of each input.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/escaping.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/definitions.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

absl::StatusOr<std::optional<SymInt>> ReadBound(const Attributes& attributes,
                                                std::string_view name) {
  if (!attributes.Has(name)) return std::nullopt;
  return attributes.Get<SymInt>(name);
}

}  // namespace

Tensor Pointwise(const Operands& inputs, const Attributes& attributes) {
  ASSIGN_OR_RETURN(const auto name, attributes.Get<std::string>("op"));
  const std::optional<ScalarOp> op = ScalarOpNamed(name);
  if (!op) return Invalid("\"", absl::CEscape(name), "\" is no operation");
  std::vector<Tensor> operands;
  for (const std::optional<Tensor>& input : inputs) {
    if (input) operands.push_back(*input);
  }
  return Elementwise(*op, operands);
}

Tensor Convert(const Operands& inputs, const Attributes& attributes) {
  ASSIGN_OR_RETURN(const auto name, attributes.Get<std::string>("dtype"));
  const std::optional<DType> dtype = DTypeNamed(name);
  if (!dtype) return Invalid("\"", absl::CEscape(name), "\" is no type");
  return Cast(*inputs[0], *dtype);
}

Tensor SliceView(const Operands& inputs, const Attributes& attributes) {
  ASSIGN_OR_RETURN(const auto axis, attributes.Get<int64_t>("axis"));
  ASSIGN_OR_RETURN(const auto begin, ReadBound(attributes, "begin"));
  ASSIGN_OR_RETURN(const auto end, ReadBound(attributes, "end"));
  ASSIGN_OR_RETURN(const auto step, attributes.GetOr<int64_t>("step", 1));
  return Slice(*inputs[0], axis, begin, end, step);
}

Tensor PermuteView(const Operands& inputs, const Attributes& attributes) {
  ASSIGN_OR_RETURN(const auto order, attributes.Get<Axes>("order"));
  return Permute(*inputs[0], order);
}

Tensor ReshapeView(const Operands& inputs, const Attributes& attributes) {
  ASSIGN_OR_RETURN(const auto shape, attributes.Get<Shape>("shape"));
  return Reshape(*inputs[0], shape);
}

Tensor ExpandView(const Operands& inputs, const Attributes& attributes) {
  ASSIGN_OR_RETURN(const auto shape, attributes.Get<Shape>("shape"));
  return Expand(*inputs[0], shape);
}

}  // namespace polyloom::ops
