// Views of some elements, and the scatters that write through them.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frontends/torch/aten/formulas.h"
#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "frontends/torch/aten/strides.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

absl::StatusOr<int> AxisOf(const Tensor& x, const Arguments& a) {
  return ResolveAxis(a.integer("dim"), x.rank());
}

// `index`, which counts back from `size` if it is negative.
SymInt FromEitherEnd(const SymInt& index, const SymInt& size) {
  return index - size * Max(Min(index, 0), -1);
}

// The `length` elements from `index`. Where it takes a call to tell whether
// they exist, the call checks that, and reads none that does not.
Tensor Narrow(const Tensor& x, int axis, const SymInt& index,
              const SymInt& length) {
  RETURN_IF_ERROR(x.status());
  Shape shape = x.shape();
  const SymInt size = std::exchange(shape[axis], length);
  const SymInt start = FromEitherEnd(index, size);
  const Predicate inside = LessEqual(0, start) && LessEqual(0, length) &&
                           LessEqual(start + length, size);
  RETURN_IF_ERROR(Require(
      x.builder(), inside,
      absl::StrCat("the index ", index, " is out of range for size ", size)));
  return x.builder().Compute(shape, [&](Indices indices) {
    indices[axis] = start + indices[axis];
    return Guard(inside, x(indices), LiteralLike(x.element(), 0));
  });
}

Tensor Narrowed(const Arguments& a) {
  ASSIGN_OR_RETURN(const int axis, AxisOf(a.self(), a));
  return Narrow(a.self(), axis, a.size("start"), a.size("length"));
}

// A slice's bound, whose sign is known afterwards.
std::optional<SymInt> SignedBound(const std::optional<SymInt>& bound,
                                  const SymInt& size) {
  if (!bound || bound->Bounds().min >= 0 || bound->Bounds().max < 0)
    return bound;
  return Max(FromEitherEnd(*bound, size), 0);
}

Tensor SliceOf(const Tensor& x, const Arguments& a) {
  ASSIGN_OR_RETURN(const int axis, AxisOf(x, a));
  if (a.integer("step") <= 0) return Invalid("the step must be positive");
  const SymInt& size = x.shape()[axis];
  return Slice(x, axis, SignedBound(a.optional_size("start"), size),
               SignedBound(a.optional_size("end"), size), a.integer("step"));
}

Tensor SelectionOf(const Tensor& x, const Arguments& a) {
  ASSIGN_OR_RETURN(const int axis, AxisOf(x, a));
  return Squeeze(Narrow(x, axis, a.size("index"), 1), {axis});
}

// `diag` has a name of its own for it.
SymInt OffsetOf(const Arguments& a) {
  return a.size(a.has("offset") ? "offset" : "diagonal");
}

Tensor DiagonalOf(const Tensor& x, const Arguments& a) {
  ASSIGN_OR_RETURN(
      const std::vector<int> axes,
      ResolveAxes({a.integer("dim1"), a.integer("dim2")}, x.rank()));
  const SymInt row = Max(-OffsetOf(a), 0);
  const SymInt column = Max(OffsetOf(a), 0);
  Shape shape = x.shape();
  shape.push_back(Max(Min(shape[axes[0]] - row, shape[axes[1]] - column), 0));
  const auto [low, high] = std::minmax(axes[0], axes[1]);
  shape.erase(shape.begin() + high);
  shape.erase(shape.begin() + low);
  return x.builder().Compute(shape, [&](const Indices& indices) {
    Indices source(indices.begin(), indices.end() - 1);
    source.insert(source.begin() + low, 0);
    source.insert(source.begin() + high, 0);
    source[axes[0]] = row + indices.back();
    source[axes[1]] = column + indices.back();
    return x(source);
  });
}

// Addresses PyTorch's memory, which is known only where `self` covers it.
Tensor StridedOf(const Tensor& x, const Arguments& a) {
  const TensorMeta* meta = a.meta("self");
  const Shape shape = a.sizes("size");
  const Shape strides = a.sizes("stride");
  if (meta == nullptr || shape.size() != strides.size()) {
    return Invalid("it takes a tensor, and a stride for each size");
  }
  const SymInt first =
      a.optional_size("storage_offset").value_or(meta->offset) - meta->offset;
  const SymInt count = Product(x.shape());
  Predicate inside =
      LessEqual(0, first) && LessEqual(first + Span(shape, strides), count);
  for (const SymInt& stride : strides) inside = inside && LessEqual(0, stride);
  if (!IsDense(*meta) || !inside.always()) {
    return Unsupported("the view may reach elements outside its input");
  }
  if (a.has("src") && MayOverlap({.shape = shape, .strides = strides})) {
    return Unsupported("it writes to a tensor whose elements overlap");
  }
  const Tensor memory = Flat(Permute(x, MemoryOrder(*meta)));
  RETURN_IF_ERROR(memory.status());
  return a.builder().Compute(shape, [&](const Indices& indices) {
    SymInt address = first;
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      address = address + indices[axis] * strides[axis];
    }
    return memory({address});
  });
}

// Windows of `size` at every `step`, along a new last axis.
Tensor Windows(const Arguments& a) {
  const SymInt size = a.size("size");
  const int64_t step = a.integer("step");
  if (step <= 0) return Invalid("the step must be positive");
  const Tensor x = AtLeast1d(a.self());
  if (a.self().rank() == 0) return Narrow(x, 0, 0, size);
  ASSIGN_OR_RETURN(const int axis,
                   ResolveAxis(a.integer("dimension"), x.rank()));
  Shape shape = x.shape();
  RETURN_IF_ERROR(Require(a.builder(), LessEqual(size, shape[axis]),
                          "the window is longer than the axis"));
  shape[axis] = Max(FloorDiv(shape[axis] - size, step) + 1, 0);
  shape.push_back(size);
  return a.builder().Compute(shape, [&](Indices indices) {
    indices[axis] = indices[axis] * step + indices.back();
    indices.pop_back();
    return x(indices);
  });
}

using Part = Tensor (*)(const Tensor&, const Arguments&);

template <Part kPart>
Tensor OfSelf(const Arguments& a) {
  return kPart(a.self(), a);
}

// A copy of `whole` with `source` in place of a part.
Tensor Replaced(const Tensor& whole, Part part, const Tensor& source,
                const Arguments& a) {
  Tensor copy = a.builder().Materialize(whole);
  RETURN_IF_ERROR(copy.status());
  const Tensor target = part(copy, a);
  RETURN_IF_ERROR(target.status());
  if (Product(target.shape()) == 0) return copy;
  Tensor value = Expand(Convert(source, whole.dtype()), target.shape());
  if (target.AsView() == copy.AsView()) return value;
  RETURN_IF_ERROR(a.builder().Assign(target, value));
  return copy;
}

template <Part kPart>
Tensor Scatter(const Arguments& a) {
  return Replaced(a.self(), kPart, a.tensor("src"), a);
}

template <Part kPart>
Tensor Backward(const Arguments& a) {
  const Tensor gradient = a.tensor("grad_output");
  return Replaced(Expand(ScalarLike(gradient, 0), a.sizes("input_sizes")),
                  kPart, gradient, a);
}

Tensor EmbedDiagonal(const Arguments& a) {
  const Tensor x = AtLeast1d(a.self());
  ASSIGN_OR_RETURN(
      std::vector<int> axes,
      ResolveAxes({a.integer("dim1"), a.integer("dim2")}, x.rank() + 1));
  std::ranges::sort(axes);
  const SymInt side = x.shape().back() + Max(OffsetOf(a), -OffsetOf(a));
  Shape shape(x.shape().begin(), x.shape().end() - 1);
  for (const int axis : axes) shape.insert(shape.begin() + axis, side);
  return Replaced(Expand(ScalarLike(x, 0), shape), DiagonalOf, x, a);
}

Tensor Diag(const Arguments& a) {
  return a.self().rank() == 1 ? EmbedDiagonal(a) : DiagonalOf(a.self(), a);
}

absl::Status CheckPartCount(int64_t count) {
  constexpr int64_t kMostParts = 1 << 16;
  if (count <= kMostParts) return absl::OkStatus();
  return Unsupported("it gives ", count, " parts, and the limit is ",
                     kMostParts);
}

Results SplitInto(const Tensor& x, int axis, const Shape& lengths) {
  std::vector<Tensor> parts;
  SymInt start;
  for (const SymInt& length : lengths) {
    parts.push_back(Narrow(x, axis, start, length));
    start = start + length;
  }
  return parts;
}

// Parts of `length`, of which the last may be shorter.
Results SplitEvery(const Tensor& x, int axis, const SymInt& length) {
  const SymInt& size = x.shape()[axis];
  const std::optional<int64_t> count =
      size == 0 ? 1 : CeilDiv(size, length).AsConstant();
  if (!count || *count < 1) {
    return Unsupported("the number of parts is not constant");
  }
  RETURN_IF_ERROR(CheckPartCount(*count));
  Shape lengths(*count, length);
  lengths.back() = size - length * (*count - 1);
  return SplitInto(x, axis, lengths);
}

Results Split(const Arguments& a) {
  ASSIGN_OR_RETURN(const int axis, AxisOf(a.self(), a));
  const SymInt size = a.self().shape()[axis];
  if (a.has("split_sizes")) {
    return SplitInto(a.self(), axis, a.sizes("split_sizes"));
  }
  if (!a.has("chunks")) return SplitEvery(a.self(), axis, a.size("split_size"));
  const int64_t chunks = a.integer("chunks");
  if (chunks <= 0) return Invalid("the number of parts must be positive");
  if (size != 0) return SplitEvery(a.self(), axis, CeilDiv(size, chunks));
  RETURN_IF_ERROR(CheckPartCount(chunks));
  return SplitInto(a.self(), axis, Shape(chunks, 0));
}

// The first parts are longer by one, if the sections do not divide the size.
Results SplitEvenly(const Arguments& a) {
  ASSIGN_OR_RETURN(const int axis, AxisOf(a.self(), a));
  const int64_t sections = a.integer("sections");
  RETURN_IF_ERROR(CheckPartCount(sections));
  Shape lengths;
  for (int64_t i = 0; i < sections; ++i) {
    lengths.push_back(CeilDiv(a.self().shape()[axis] - i, sections));
  }
  return SplitInto(a.self(), axis, lengths);
}

Results SplitAt(const Arguments& a) {
  std::vector<Tensor> parts;
  SymInt begin;
  for (const SymInt& end : a.sizes("indices")) {
    parts.push_back(
        Slice(a.self(), a.integer("dim"), std::exchange(begin, end), end));
  }
  parts.push_back(Slice(a.self(), a.integer("dim"), begin, std::nullopt));
  return parts;
}

Results Unbind(const Arguments& a) {
  ASSIGN_OR_RETURN(const int axis, AxisOf(a.self(), a));
  if (a.self().shape()[axis] == 0) return std::vector<Tensor>();
  ASSIGN_OR_RETURN(std::vector<Tensor> parts, SplitEvery(a.self(), axis, 1));
  for (Tensor& part : parts) part = Squeeze(part, {axis});
  return parts;
}

}  // namespace

std::vector<Lowering> PartLowerings() {
  using enum Aliasing;
  return KeepingHalves({
      {"narrow", "Tensor self, int dim, SymInt start, SymInt length", Narrowed,
       kAlways},
      {"unfold", "Tensor self, int dimension, int size, int step", Windows,
       kAlways},
      {"split.Tensor unsafe_split.Tensor",
       "Tensor self, SymInt split_size, int dim=0", Split, kAlways},
      {"split_with_sizes unsafe_split_with_sizes",
       "Tensor self, SymInt[] split_sizes, int dim=0", Split, kAlways},
      {"chunk unsafe_chunk", "Tensor self, int chunks, int dim=0", Split,
       kAlways},
      {"tensor_split.sections", "Tensor self, int sections, int dim=0",
       SplitEvenly, kAlways},
      {"tensor_split.indices", "Tensor self, SymInt[] indices, int dim=0",
       SplitAt, kAlways},
      {"unbind.int", "Tensor self, int dim=0", Unbind, kAlways},

      {"slice.Tensor",
       "Tensor self, int dim=0, SymInt? start=None, SymInt? end=None, "
       "int step=1",
       OfSelf<SliceOf>, kAlways},
      {"slice_scatter",
       "Tensor self, Tensor src, int dim=0, SymInt? start=None, "
       "SymInt? end=None, int step=1",
       Scatter<SliceOf>},
      {"slice_backward",
       "Tensor grad_output, SymInt[] input_sizes, int dim, SymInt start, "
       "SymInt end, int step",
       Backward<SliceOf>},

      {"select.int", "Tensor self, int dim, SymInt index", OfSelf<SelectionOf>,
       kAlways},
      {"select_scatter", "Tensor self, Tensor src, int dim, SymInt index",
       Scatter<SelectionOf>},
      {"select_backward",
       "Tensor grad_output, SymInt[] input_sizes, int dim, SymInt index",
       Backward<SelectionOf>},

      {"diagonal", "Tensor self, int offset=0, int dim1=0, int dim2=1",
       OfSelf<DiagonalOf>, kAlways},
      {"diagonal_scatter",
       "Tensor self, Tensor src, int offset=0, int dim1=0, int dim2=1",
       Scatter<DiagonalOf>},
      {"diagonal_backward",
       "Tensor grad_output, SymInt[] input_sizes, int offset, int dim1, int "
       "dim2",
       Backward<DiagonalOf>},
      {"diag_embed", "Tensor self, int offset=0, int dim1=-2, int dim2=-1",
       EmbedDiagonal},
      {"diag", "Tensor self, int diagonal=0, int dim1=0, int dim2=1", Diag},

      {"as_strided",
       "Tensor self, SymInt[] size, SymInt[] stride, "
       "SymInt? storage_offset=None",
       OfSelf<StridedOf>, kAlways},
      {"as_strided_scatter",
       "Tensor self, Tensor src, SymInt[] size, SymInt[] stride, "
       "SymInt? storage_offset=None",
       Scatter<StridedOf>},
  });
}

}  // namespace polyloom::torch
