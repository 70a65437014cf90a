// Reads and writes at positions that are data.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/checked_index.h"
#include "sdfg/ops/division.h"
#include "sdfg/ops/formulas.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

Tensor Positions(const Tensor& index, const SymInt& size) {
  return CheckedIndex(index, size, Negative::kFromEnd);
}

// x[..., first + step*i, ...] for `count` values of i.
Tensor Strided(const Arguments& a, const Tensor& x, int axis, SymInt first,
               const SymInt& step, int64_t count) {
  const SymInt& size = x.shape()[axis];
  first = first + size * Max(Min(-first, 1), 0);
  const Predicate inside =
      InRange(first, 0, size) && InRange(first + step * (count - 1), 0, size);
  RETURN_IF_ERROR(a.Require(
      inside, absl::StrCat("an index is out of range for size ", size)));
  Shape shape = x.shape();
  shape[axis] = count;
  return a.builder().Compute(shape, [&](Indices indices) {
    indices[axis] = first + step * indices[axis];
    return Guard(inside, x(indices), LiteralLike(x.element(), 0));
  });
}

bool AreEvenlySpaced(const Shape& indices) {
  for (size_t i = 1; i < indices.size(); ++i) {
    if (indices[i] - indices[i - 1] != indices[1] - indices[0] ||
        Min(indices[0], indices[i]).Bounds().min < 0) {
      return false;
    }
  }
  return true;
}

// Known indices mostly make a view, and keep known sizes known.
std::optional<Tensor> AtKnownIndices(const Arguments& a, const Tensor& x,
                                     int axis) {
  if (!a.value("indices").IsKnown()) return std::nullopt;
  const Shape indices = a.KnownSizes("indices").value_or(Shape());
  if (indices.empty()) return std::nullopt;
  if (AreEvenlySpaced(indices)) {
    const SymInt step = indices.size() == 1 ? 0 : indices[1] - indices[0];
    return Strided(a, x, axis, indices[0], step, std::ssize(indices));
  }
  if (a.value("data").As<Value::Symbolic>() == nullptr) return std::nullopt;
  std::vector<Tensor> parts;
  for (const SymInt& index : indices) {
    parts.push_back(Strided(a, x, axis, index, 0, 1));
  }
  return Concatenate(parts, axis);
}

Tensor GatherSlices(Arguments& a) {
  const Tensor x = a.x();
  const Tensor indices = a["indices"];
  RETURN_IF_ERROR(x.status());
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(a.Int("axis", 0), x.rank()));
  if (const std::optional<Tensor> picked = AtKnownIndices(a, x, axis)) {
    Shape shape = x.shape();
    shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(),
                 indices.shape().end());
    return Reshape(*picked, shape);
  }
  const Tensor positions = Positions(indices, x.shape()[axis]);
  if (const std::optional<Scalar>& formula = a.value("data").formula) {
    return GatherFromFormula({a.builder(), x.shape(), *formula}, axis,
                             positions);
  }
  return CallOne("gather", {x, positions}, {{"axis", axis}});
}

// The input "indices", which has one for each element that it selects.
Tensor ElementPositions(const Arguments& a, int axis) {
  const Tensor indices = a["indices"];
  const Shape sizes = a.x().shape();
  for (int i = 0; i < indices.rank() && i < std::ssize(sizes); ++i) {
    if (i == axis) continue;
    RETURN_IF_ERROR(a.Require(LessEqual(indices.shape()[i], sizes[i]),
                              "the indices are larger than the data"));
  }
  return Positions(indices, sizes[axis]);
}

Tensor GatherElements(Arguments& a) {
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(a.Int("axis", 0), a.x().rank()));
  return CallOne("gather_elements", {a.x(), ElementPositions(a, axis)},
                 {{"axis", axis}});
}

// The mean of each element of `x` and its updates, where `add` scatters updates
// by adding. The mean of integers is rounded down.
Tensor ScatteredMean(
    const Tensor& x, const Tensor& updates,
    absl::FunctionRef<Tensor(const Tensor&, const Tensor&)> add) {
  RETURN_IF_ERROR(x.status());
  RETURN_IF_ERROR(updates.status());
  if (x.dtype() == DType::kBool) return Invalid("bools have no mean");
  const auto total = [&](const auto& part) {
    return add(part(x), part(updates));
  };
  const Tensor count = total([](const Tensor& terms) {
    return Expand(SizeLike(terms, 1), terms.shape());
  });
  if (IsFloat(x.dtype())) {
    const Tensor sum =
        total([](const Tensor& terms) { return Cast(terms, DType::kFloat64); });
    return Cast(sum / Cast(count, DType::kFloat64), x.dtype());
  }
  // Long division of two digits, since the whole sum may overflow.
  const DType wide = IsSigned(x.dtype()) ? DType::kInt64 : DType::kUint64;
  const Tensor high = total([&](const Tensor& terms) {
    const Tensor whole = Cast(terms, wide);
    return Elementwise(ScalarOp::kShr, {whole, ScalarLike(whole, 32)});
  });
  const Tensor low = total([&](const Tensor& terms) {
    return Cast(Cast(terms, DType::kUint32), wide);
  });
  const Tensor divisor = Cast(count, wide);
  const Tensor carry = ops::FlooredRemainder(high, divisor);
  return Cast(
      (high - carry) / divisor * 0x1p32 + (carry * 0x1p32 + low) / divisor,
      x.dtype());
}

// The library node `op`, which merges as the attribute "reduction" says.
Tensor Scattered(Arguments& a, std::string_view op, const Tensor& x,
                 const Tensor& updates, const Operands& positions, int axis) {
  const auto scatter = [&](const Tensor& target, const Tensor& values,
                           const std::string& combiner) {
    Operands operands = {target, values};
    operands.insert(operands.end(), positions.begin(), positions.end());
    Attributes attributes = {{"axis", axis}};
    if (combiner != "none") attributes.Set("combiner", combiner);
    return CallOne(op, operands, attributes);
  };
  const std::string reduction =
      a.Choice("reduction", {"none", "add", "mul", "min", "max", "mean"});
  if (reduction != "mean") return scatter(x, updates, reduction);
  return ScatteredMean(x, updates,
                       [&](const Tensor& target, const Tensor& values) {
                         return scatter(target, values, "add");
                       });
}

Tensor Updates(const Arguments& a, const Shape& shape) {
  Tensor updates = a["updates"];
  for (int i = 0; i < updates.rank() && i < std::ssize(shape); ++i) {
    updates = a.Conform(updates, i, shape[i]);
  }
  RETURN_IF_ERROR(updates.status());
  RETURN_IF_ERROR(ops::RequireType("updates", updates, a.x().dtype(), shape));
  return updates;
}

Tensor ScatterElements(Arguments& a) {
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(a.Int("axis", 0), a.x().rank()));
  const Tensor updates = Updates(a, a["indices"].shape());
  return Scattered(a, "scatter_elements", a.x(), updates,
                   {ElementPositions(a, axis)}, axis);
}

// A tensor of positions for each of the first axes of the data, from the last
// axis of the input "indices". Before them come `batches` axes that both have.
absl::StatusOr<Operands> Coordinates(const Arguments& a, int64_t batches) {
  const Shape sizes = a.x().shape();
  Tensor indices = a["indices"];
  const int64_t count =
      indices.rank() == 0 ? 0 : indices.shape().back().AsConstant().value_or(0);
  if (batches < 0 || batches >= indices.rank() || count < 1 ||
      batches + count > std::ssize(sizes)) {
    return Invalid("a ", ops::Describe(indices), " cannot index a ",
                   ops::Describe(a.x()));
  }
  const Shape points(indices.shape().begin(), indices.shape().end() - 1);
  Operands coordinates;
  for (int axis = 0; axis < batches; ++axis) {
    RETURN_IF_ERROR(a.RequireEqual(points[axis], sizes[axis]));
    coordinates.emplace_back(Iota(a.builder(), points, axis));
  }
  for (int64_t i = 0; i < count; ++i) {
    coordinates.emplace_back(
        Positions(Row(indices, -1, i), sizes[batches + i]));
  }
  return coordinates;
}

Tensor GatherPoints(Arguments& a) {
  ASSIGN_OR_RETURN(Operands operands, Coordinates(a, a.Int("batch_dims", 0)));
  operands.insert(operands.begin(), a.x());
  return CallOne("gather", operands, {{"axis", 0}});
}

// Each point has no coordinates, and so stands for all of the data.
Tensor ScatterWholes(Arguments& a, const Shape& points) {
  const Tensor x = a.x();
  Shape shape = points;
  shape.insert(shape.end(), x.shape().begin(), x.shape().end());
  const Tensor first = Expand(SizeLike(x, 0), points);
  return Squeeze(
      Scattered(a, "scatter", Unsqueeze(x, 0), Updates(a, shape), {first}, 0),
      {0});
}

Tensor ScatterPoints(Arguments& a) {
  const Tensor x = a.x();
  Shape shape = a["indices"].shape();
  if (!shape.empty() && shape.back() == 0) {
    return ScatterWholes(a, {shape.begin(), shape.end() - 1});
  }
  ASSIGN_OR_RETURN(const Operands positions, Coordinates(a, 0));
  shape.pop_back();
  shape.insert(shape.end(), x.shape().begin() + std::ssize(positions),
               x.shape().end());
  return Scattered(a, "scatter", x, Updates(a, shape), positions, 0);
}

// A vector for each batch, shaped to broadcast against `like`.
Tensor PerBatch(const Arguments& a, const Tensor& values, const Tensor& like,
                int axis) {
  const Tensor conformed = a.Conform(values, 0, like.shape()[axis]);
  RETURN_IF_ERROR(conformed.status());
  RETURN_IF_ERROR(ops::RequireType("lengths or positions", conformed,
                                   DType::kInt64, {like.shape()[axis]}));
  return ops::AlongAxis(conformed, axis, like.rank());
}

Tensor WriteToCache(Arguments& a) {
  const Tensor cache = a.x();
  Tensor update = a["update"];
  ASSIGN_OR_RETURN(const int axis,
                   ResolveAxis(a.Int("axis", -2), cache.rank()));
  if (axis == 0 || update.rank() != cache.rank()) {
    return Invalid("the cache and the update must have a batch and a sequence");
  }
  for (int i = 0; i < cache.rank(); ++i) {
    if (i == axis) continue;
    RETURN_IF_ERROR(a.RequireEqual(update.shape()[i], cache.shape()[i]));
  }
  const SymInt& size = cache.shape()[axis];
  Tensor positions = Iota(a.builder(), update.shape(), axis);
  if (a.Given("write_indices")) {
    positions = positions + PerBatch(a, a["write_indices"], update, 0);
  }
  if (a.Choice("mode", {"linear", "circular"}) == "circular") {
    positions = Elementwise(ScalarOp::kRem, {positions, SizeLike(cache, size)});
  }
  return CallOne(
      "scatter_elements",
      {cache, update, CheckedIndex(positions, size, Negative::kRefused)},
      {{"axis", axis}});
}

Tensor ReverseSequence(Arguments& a) {
  const Tensor x = a.x();
  ASSIGN_OR_RETURN(
      const std::vector<int> axes,
      ResolveAxes({a.Int("time_axis", 0), a.Int("batch_axis", 1)}, x.rank()));
  const Tensor length = PerBatch(a, a["sequence_lens"], x, axes[1]);
  const Tensor step = Iota(a.builder(), x.shape(), axes[0]);
  const Tensor positions = Where(step < length, length - step - 1.0, step);
  return CallOne(
      "gather_elements",
      {x, CheckedIndex(positions, x.shape()[axes[0]], Negative::kRefused)},
      {{"axis", axes[0]}});
}

Tensor NonZero(Arguments& a) {
  if (a.x().rank() == 0) return Unsupported("a tensor of rank 0 has no index");
  ASSIGN_OR_RETURN(const auto positions, ops::TruePositions(a.x()));
  return Stack(positions, 0);
}

Tensor Compress(Arguments& a) {
  const Tensor x =
      a.Has("axis") ? a.x() : Reshape(a.x(), {Product(a.x().shape())});
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(a.Int("axis", 0), x.rank()));
  if (a["condition"].rank() != 1) return Invalid("the condition is no vector");
  ASSIGN_OR_RETURN(const auto kept, ops::TruePositions(a["condition"]));
  return CallOne("gather", {x, Positions(kept[0], x.shape()[axis])},
                 {{"axis", axis}});
}

}  // namespace

std::vector<Lowering> IndexLowerings() {
  return {
      {"Gather", 1, "data indices", GatherSlices},
      {"GatherElements", 11, "data indices", GatherElements},
      {"GatherND", 11, "data indices", GatherPoints},
      {"Scatter", 9, "data indices updates", ScatterElements},
      {"ScatterElements", 11, "data indices updates", ScatterElements},
      {"ScatterND", 11, "data indices updates", ScatterPoints},
      {"TensorScatter", 24, "past_cache update write_indices?", WriteToCache},
      {"ReverseSequence", 10, "input sequence_lens", ReverseSequence},
      {"NonZero", 9, "X", NonZero, "Rank 0"},
      {"Compress", 9, "input condition", Compress},
  };
}

}  // namespace polyloom::onnx
