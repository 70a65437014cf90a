#include "frontends/onnx/lowering/layers.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "sdfg/builder/indexing.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/checked_index.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {

Tensor Number(const Tensor& like, const SymInt& count) {
  RETURN_IF_ERROR(like.status());
  return {like.builder(), {}, ops::Count(count, like.dtype())};
}

Tensor OneNumber(const Arguments& a, std::string_view input) {
  if (!a.Given(input)) return Invalid("its input '", input, "' is missing");
  const Tensor x = a[input];
  if (Product(x.shape()) == 1) return Reshape(x, {});
  return Invalid("its input '", input, "' must have one element, but is a ",
                 ops::Describe(x));
}

Shape Spatial(const Tensor& x) {
  return {x.shape().begin() + std::min(x.rank(), 2), x.shape().end()};
}

Axes AxesFrom(const Tensor& x, int first) {
  return TrailingAxes(std::max(x.rank() - first, 0));
}

Tensor Row(const Tensor& x, int64_t axis, const SymInt& position) {
  RETURN_IF_ERROR(x.status());
  ASSIGN_OR_RETURN(axis, ResolveAxis(axis, x.rank()));
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis);
  return x.builder().Compute(shape, [&](Indices indices) {
    indices.insert(indices.begin() + axis, position);
    return x(indices);
  });
}

Tensor Flip(const Tensor& x, int64_t axis) {
  return Slice(x, axis, std::nullopt, std::nullopt, -1);
}

Tensor Stack(std::vector<Tensor> parts, int64_t axis) {
  for (Tensor& part : parts) part = Unsqueeze(part, axis);
  return Concatenate(parts, axis);
}

Tensor Join(const Arguments& a, std::vector<Tensor> parts, int64_t axis) {
  if (parts.empty()) return Invalid("there is nothing to concatenate");
  RETURN_IF_ERROR(parts.front().status());
  const Shape shape = parts.front().shape();
  ASSIGN_OR_RETURN(axis, ResolveAxis(axis, parts.front().rank()));
  for (Tensor& part : parts) {
    for (int i = 0; i < part.rank() && i < std::ssize(shape); ++i) {
      if (i != axis) part = a.Conform(part, i, shape[i]);
    }
  }
  return Concatenate(parts, axis);
}

Results Divide(const Arguments& a, const Tensor& x, int axis,
               const Shape& sizes) {
  SymInt total;
  for (const SymInt& size : sizes) {
    RETURN_IF_ERROR(
        a.Require(LessEqual(0, size), "a part has a negative size"));
    total = total + size;
  }
  RETURN_IF_ERROR(a.RequireEqual(x.shape()[axis], total));
  const Tensor whole = a.Conform(x, axis, total);
  RETURN_IF_ERROR(whole.status());
  std::vector<Tensor> parts;
  SymInt begin;
  for (const SymInt& size : sizes) {
    Shape shape = x.shape();
    shape[axis] = size;
    parts.push_back(x.builder().Compute(shape, [&](Indices indices) {
      indices[axis] = indices[axis] + begin;
      return whole(indices);
    }));
    begin = begin + size;
  }
  return parts;
}

Tensor Matmul(const Arguments& a, const Tensor& left, const Tensor& right) {
  RETURN_IF_ERROR(right.status());
  if (right.rank() == 0) return Invalid("a number is no matrix");
  const SymInt& terms = right.shape()[std::max(right.rank() - 2, 0)];
  const std::vector<Tensor> both =
      a.Aligned({a.Conform(left, -1, terms), right}, /*last=*/2);
  const std::optional<View> view = right.AsView();
  if (right.rank() == 2 && view &&
      a.builder().sdfg()[view->memlet.container].role == Role::kConstant) {
    return CallOne("linear", {both[0], Transpose(right, 0, 1)});
  }
  return CallOne("matmul", {both[0], both[1]});
}

Tensor Biased(const Arguments& a, const Tensor& x,
              const std::optional<Tensor>& bias) {
  if (!bias || !x.ok()) return x;
  RETURN_IF_ERROR(bias->status());
  if (x.rank() == 0) return Invalid("a number takes no bias");
  const Tensor rows = a.Conform(x, -1, Product(bias->shape()));
  RETURN_IF_ERROR(rows.status());
  RETURN_IF_ERROR(
      ops::RequireType("bias", bias, x.dtype(), {rows.shape().back()}));
  return rows + *bias;
}

Tensor RowsAt(const Tensor& table, const Tensor& positions) {
  RETURN_IF_ERROR(table.status());
  if (table.rank() == 0) return Invalid("a number is no table");
  return CallOne(
      "gather",
      {table, CheckedIndex(positions, table.shape()[0], Negative::kRefused)},
      {{"axis", 0}});
}

Tensor GatherFromFormula(const Tensor& table, int gathered, Tensor positions) {
  RETURN_IF_ERROR(positions.status());
  const int added = positions.rank() - 1;
  for (int axis = gathered + 1; axis < table.rank(); ++axis) {
    positions = Unsqueeze(positions, -1);
  }
  Subscripts subscripts;
  for (int axis = 0; axis < table.rank(); ++axis) {
    subscripts.push_back(
        axis == gathered
            ? positions
            : ops::AlongAxis(Iota(table.builder(), {table.shape()[axis]}, 0),
                             axis < gathered ? axis : axis + added,
                             table.rank() + added));
  }
  return Gather(table, subscripts);
}

}  // namespace polyloom::onnx
