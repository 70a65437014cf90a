#include "sdfg/builder/indexing.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

// `value` as a symbolic integer, if it is made of those alone.
std::optional<SymInt> AsIndex(const Scalar& value) {
  using enum ScalarOp;
  const ScalarOp op = value.op();
  if (op == kIndex) return value.index();
  if (op == kLiteral) return value.literal().AsInt();
  if (value.dtype() != DType::kInt64 ||
      (op != kAdd && op != kSub && op != kMul)) {
    return std::nullopt;
  }
  const std::optional<SymInt> a = AsIndex(value.operands()[0]);
  const std::optional<SymInt> b = a ? AsIndex(value.operands()[1]) : a;
  if (!a || !b) return std::nullopt;
  const SymInt index = op == kAdd ? *a + *b : op == kSub ? *a - *b : *a * *b;
  return index.valid() ? std::optional(index) : std::nullopt;
}

absl::StatusOr<Shape> CommonShape(const Tensor& indexed,
                                  const Subscripts& subscripts, Shape shape) {
  RETURN_IF_ERROR(indexed.status());
  if (std::ssize(subscripts) != indexed.rank()) {
    return Invalid("there are ", subscripts.size(), " subscripts for a ",
                   TypeString(indexed.dtype(), indexed.shape()));
  }
  for (const Tensor& subscript : subscripts) {
    RETURN_IF_ERROR(subscript.status());
    if (!IsInteger(subscript.dtype())) {
      return Invalid("a subscript cannot be a ", Name(subscript.dtype()));
    }
    ASSIGN_OR_RETURN(shape, BroadcastShapes(shape, subscript.shape()));
  }
  return shape;
}

// One element of a tensor for each point of a shape.
struct IndirectAccess {
  IndirectAccess(const Tensor& indexed, const Subscripts& subscripts,
                 const Shape& shape)
      : builder(indexed.builder()) {
    for (const SymInt& size : shape) {
      const Symbol iterator = MakeIterator(Unused("i", point.size()), 0, size);
      if (size != 1) dimensions.push_back({iterator, 0, size});
      point.emplace_back(iterator);
    }
    for (const Tensor& subscript : subscripts) {
      const SymInt& size = indexed.shape()[indices.size()];
      const Scalar value = Expand(subscript, shape)(point);
      std::optional<SymInt> index = AsIndex(value);
      if (!index) {
        // One more value on each side stands for all that are out of range.
        Let let = Let::Of(Unused("at", indices.size()), -1, size,
                          Cast(value, DType::kInt64));
        index = let.symbol;
        body.push_back({std::move(let), builder.location()});
      }
      in_range = in_range && InRange(*index, 0, size);
      indices.push_back(*std::move(index));
    }
  }

  std::string Unused(const char* stem, size_t number) const {
    std::string name = absl::StrCat(stem, number);
    while (std::ranges::count(builder.sdfg().symbols, name, &Symbol::name)) {
      name += '_';
    }
    return name;
  }

  // Whether each value of the iterator has elements of its own.
  bool Separates(const Dimension& dimension) const {
    return std::ranges::any_of(indices, [&](const SymInt& index) {
      return (index - dimension.iterator).AsConstant().has_value();
    });
  }

  Builder& builder;
  std::vector<Dimension> dimensions;
  Indices point;
  Body body;  // Defines the symbols of `indices`.
  Indices indices;
  Predicate in_range;
};

bool IsEmpty(const Shape& shape) {
  return std::ranges::count(shape, SymInt(0)) > 0;
}

// `x`, as it is before anything is written to `container`.
Tensor Detached(const Tensor& x, ContainerId container) {
  const bool reads_it =
      std::ranges::any_of(PostOrder(x.element()), [&](const Scalar& node) {
        return node.op() == ScalarOp::kRead &&
               node.memlet().container == container;
      });
  return reads_it ? x.builder().Materialize(x) : x;
}

}  // namespace

Tensor Iota(Builder& builder, const Shape& shape, int axis) {
  return builder.Compute(
      shape, [&](const Indices& point) { return Scalar::Index(point[axis]); });
}

Tensor Gather(const Tensor& x, const Subscripts& subscripts) {
  ASSIGN_OR_RETURN(const Shape shape, CommonShape(x, subscripts, {}));
  Builder& builder = x.builder();
  const Literal zero = Literal::Int(x.dtype(), 0);
  if (IsEmpty(shape) || IsEmpty(x.shape())) return builder.Fill(shape, zero);
  IndirectAccess access(x, subscripts, shape);
  const Scalar element =
      Guard(access.in_range, x(access.indices), Scalar::Of(zero));
  if (access.body.empty()) {
    const Indices axes = AxesOf(shape);
    Bindings to_axes;
    for (size_t i = 0; i < axes.size(); ++i) {
      if (const Symbol* iterator = access.point[i].AsSymbol()) {
        to_axes[iterator->name] = axes[i];
      }
    }
    return {builder, shape, Substitute(element, to_axes)};
  }
  Tensor result = builder.Temporary(x.dtype(), shape);
  RETURN_IF_ERROR(result.status());
  access.body.push_back(
      {Tasklet{result(access.point).memlet(), element}, builder.location()});
  builder.Append(Map{std::move(access.dimensions), std::move(access.body)});
  return result;
}

absl::Status Scatter(const Tensor& target, const Subscripts& subscripts,
                     const Tensor& values, std::optional<Combiner> combiner) {
  RETURN_IF_ERROR(values.status());
  ASSIGN_OR_RETURN(const Shape shape,
                   CommonShape(target, subscripts, values.shape()));
  const std::optional<View> view = target.AsView();
  if (!view) return Invalid("only a view of a container can be assigned to");
  if (values.dtype() != target.dtype()) {
    return Invalid("cannot store a ", Name(values.dtype()), " in a ",
                   Name(target.dtype()));
  }
  if (IsEmpty(shape) || IsEmpty(target.shape())) return absl::OkStatus();
  Subscripts detached;
  for (const Tensor& subscript : subscripts) {
    detached.push_back(Detached(subscript, view->memlet.container));
  }
  IndirectAccess access(target, detached, shape);
  Memlet element = Substitute(view->memlet, BindAxes(access.indices));
  element.predicate = element.predicate && access.in_range;
  Scalar value =
      Expand(Detached(values, element.container), shape)(access.point);
  if (combiner) {
    value = Scalar::Apply(OpOf(*combiner, value.dtype()),
                          {Scalar::Read(element, value.dtype()), value});
  }
  const SourceLocation& location = access.builder.location();
  Map map{.body = std::move(access.body)};
  map.body.push_back({Tasklet{std::move(element), value}, location});
  for (const Dimension& dimension : std::views::reverse(access.dimensions)) {
    if (access.Separates(dimension)) {
      map.dimensions.insert(map.dimensions.begin(), dimension);
    } else {
      map.body = {
          {Loop{dimension.iterator, 0, dimension.end, 1, std::move(map.body)},
           location}};
    }
  }
  access.builder.Append(std::move(map));
  return absl::OkStatus();
}

}  // namespace polyloom
