// Padding with a tensor's own elements.

#include <string>

#include "absl/strings/escaping.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/definitions.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

// Each gives the index that stands in for one beyond the ends of an axis.
SymInt Replicated(const SymInt& index, const SymInt& size) {
  return Max(Min(index, size - 1), 0);
}

SymInt Reflected(const SymInt& index, const SymInt& size) {
  const SymInt distance = Max(index, -index);
  return Replicated(Min(distance, 2 * (size - 1) - distance), size);
}

}  // namespace

Tensor PadFromInside(const Operands& inputs, const Attributes& attributes) {
  Tensor x = *inputs[0];
  ASSIGN_OR_RETURN(const auto before, attributes.Get<Shape>("before"));
  ASSIGN_OR_RETURN(const auto after, attributes.Get<Shape>("after"));
  ASSIGN_OR_RETURN(const auto mode, attributes.Get<std::string>("mode"));
  if (mode != "reflect" && mode != "replicate" && mode != "circular") {
    return Invalid("\"", absl::CEscape(mode), "\" is no mode");
  }
  if (std::ssize(before) != x.rank() || std::ssize(after) != x.rank()) {
    return Invalid("padding a ", Describe(x), " takes two amounts an axis");
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    const SymInt size = x.shape()[axis];
    // A circle closes around what cropping leaves.
    const SymInt first = Max(-before[axis], 0);
    const SymInt period = size - first - Max(-after[axis], 0);
    const SymInt reach = mode == "reflect" ? Max(before[axis], after[axis]) : 0;
    if (Less(reach, mode == "circular" ? period : size).never()) {
      return Invalid("axis ", axis, " of a ", Describe(x), " is too short");
    }
    Shape shape = x.shape();
    shape[axis] = before[axis] + size + after[axis];
    x = x.builder().Compute(shape, [&](Indices indices) {
      const SymInt index = indices[axis] - before[axis];
      if (mode == "circular") {
        indices[axis] = first + Mod(index - first, period);
      } else {
        indices[axis] =
            (mode == "reflect" ? Reflected : Replicated)(index, size);
      }
      return x(indices);
    });
    RETURN_IF_ERROR(x.status());
  }
  return x;
}

}  // namespace polyloom::ops
