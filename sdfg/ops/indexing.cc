#include "sdfg/ops/indexing.h"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/types/span.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/operands.h"
#include "sdfg/ops/serial.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

using IndexOperands = absl::Span<const std::optional<Tensor>>;

absl::Status RequireIndex(const Tensor& index) {
  return RequireType("index", index, DType::kInt64, index.shape());
}

// Both of these give subscripts that all have the shape of the selection.
absl::StatusOr<Subscripts> SliceSubscripts(const Tensor& x, IndexOperands given,
                                           const Attributes& attributes) {
  ASSIGN_OR_RETURN(const auto named, attributes.Get<int64_t>("axis"));
  ASSIGN_OR_RETURN(const int first, ResolveAxis(named, x.rank()));
  std::vector<Tensor> indices;
  Shape common;
  for (const std::optional<Tensor>& index : given) {
    if (!index) continue;
    RETURN_IF_ERROR(RequireIndex(*index));
    ASSIGN_OR_RETURN(common, BroadcastShapes(common, index->shape()));
    indices.push_back(*index);
  }
  const int end = first + static_cast<int>(indices.size());
  if (end > x.rank()) {
    return Invalid("there are too many indices for a ", Describe(x));
  }
  Shape shape(x.shape().begin(), x.shape().begin() + first);
  shape.insert(shape.end(), common.begin(), common.end());
  shape.insert(shape.end(), x.shape().begin() + end, x.shape().end());

  Subscripts subscripts;
  for (int axis = 0; axis < first; ++axis) {
    subscripts.push_back(Iota(x.builder(), shape, axis));
  }
  for (Tensor index : indices) {
    for (int axis = end; axis < x.rank(); ++axis) index = Unsqueeze(index, -1);
    subscripts.push_back(Expand(index, shape));
  }
  for (int axis = first + std::ssize(common); axis < std::ssize(shape);
       ++axis) {
    subscripts.push_back(Iota(x.builder(), shape, axis));
  }
  return subscripts;
}

absl::StatusOr<Subscripts> ElementSubscripts(const Tensor& x,
                                             const Tensor& index,
                                             const Attributes& attributes) {
  RETURN_IF_ERROR(RequireIndex(index));
  ASSIGN_OR_RETURN(const auto named, attributes.Get<int64_t>("axis"));
  ASSIGN_OR_RETURN(const int indexed, ResolveAxis(named, x.rank()));
  Subscripts subscripts;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (index.rank() != x.rank() ||
        (axis != indexed &&
         LessEqual(index.shape()[axis], x.shape()[axis]).never())) {
      return Invalid("a ", Describe(index), " cannot index a ", Describe(x));
    }
    subscripts.push_back(
        axis == indexed ? index : Iota(x.builder(), index.shape(), axis));
  }
  return subscripts;
}

Tensor Scattered(const Tensor& x, const Subscripts& subscripts,
                 const Tensor& updates, const Attributes& attributes) {
  RETURN_IF_ERROR(RequireType("updates", updates, x.dtype(), updates.shape()));
  std::optional<Combiner> combiner;
  if (attributes.Has("combiner")) {
    ASSIGN_OR_RETURN(const auto name, attributes.Get<std::string>("combiner"));
    combiner = CombinerNamed(name);
    if (!combiner) {
      return Invalid("\"", absl::CEscape(name), "\" is no combiner");
    }
  }
  const DType dtype = combiner ? Widened(x.dtype()) : x.dtype();
  const Tensor copy = x.builder().Materialize(Cast(x, dtype));
  RETURN_IF_ERROR(Scatter(copy, subscripts,
                          Expand(Cast(updates, dtype), subscripts[0].shape()),
                          combiner));
  return Cast(copy, x.dtype());
}

}  // namespace

Tensor GatherSlices(const Operands& inputs, const Attributes& attributes) {
  ASSIGN_OR_RETURN(const Subscripts subscripts,
                   SliceSubscripts(*inputs[0], IndexOperands(inputs).subspan(1),
                                   attributes));
  return Gather(*inputs[0], subscripts);
}

Tensor GatherElements(const Operands& inputs, const Attributes& attributes) {
  ASSIGN_OR_RETURN(const Subscripts subscripts,
                   ElementSubscripts(*inputs[0], *inputs[1], attributes));
  return Gather(*inputs[0], subscripts);
}

Tensor SumBags(const Operands& inputs, const Attributes& /*attributes*/) {
  const Tensor& table = *inputs[0];
  const Tensor& index = *inputs[1];
  const Tensor& begin = *inputs[2];
  const Tensor& end = *inputs[3];
  const std::optional<Tensor>& scale = inputs[4];
  if (table.rank() != 2 || index.rank() != 1 || begin.rank() != 1) {
    return Invalid("it takes a matrix, and vectors of indices and bounds");
  }
  RETURN_IF_ERROR(RequireFloat(table));
  RETURN_IF_ERROR(RequireIndex(index));
  RETURN_IF_ERROR(RequireIndex(begin));
  RETURN_IF_ERROR(RequireType("end", end, DType::kInt64, begin.shape()));
  if (scale) {
    RETURN_IF_ERROR(RequireType("scale", *scale, table.dtype(), index.shape()));
  }
  const SymInt& rows = table.shape()[0];
  const SymInt& size = index.shape()[0];
  const Shape shape = {begin.shape()[0], table.shape()[1]};
  Tensor result = table.builder().Temporary(table.dtype(), shape);
  RETURN_IF_ERROR(result.status());
  const DType wide = Widened(table.dtype());
  const Scalar zero = Scalar::Of(Literal::Int(wide, 0));
  Serial::ForEach(table.builder(), shape, [&](Serial& code, const Indices& at) {
    const SymInt first = code.Subscript(begin({at[0]}), size + 1);
    const SymInt last = code.Subscript(end({at[0]}), size + 1);
    const Scalar total = code.Variable("total", zero);
    code.For(last - first, [&](const SymInt& i) {
      // One more value on each side stands for all that are out of range.
      const SymInt row =
          code.Subscript(index({first + i}) + Scalar::Index(1), rows + 2) - 1;
      Scalar term = Cast(table({row, at[1]}), wide);
      if (scale) term = term * Cast((*scale)({first + i}), wide);
      code.Set(total, total + Guard(InRange(row, 0, rows), term, zero));
    });
    code.Set(result(at), Cast(total, table.dtype()));
  });
  return result;
}

Tensor ScatterSlices(const Operands& inputs, const Attributes& attributes) {
  ASSIGN_OR_RETURN(const Subscripts subscripts,
                   SliceSubscripts(*inputs[0], IndexOperands(inputs).subspan(2),
                                   attributes));
  return Scattered(*inputs[0], subscripts, *inputs[1], attributes);
}

Tensor ScatterElements(const Operands& inputs, const Attributes& attributes) {
  ASSIGN_OR_RETURN(const Subscripts subscripts,
                   ElementSubscripts(*inputs[0], *inputs[2], attributes));
  return Scattered(*inputs[0], subscripts, *inputs[1], attributes);
}

}  // namespace polyloom::ops
