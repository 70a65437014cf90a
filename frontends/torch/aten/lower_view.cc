// Views, which become index maps, and the scatters that write through them.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "frontends/torch/aten/strides.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

Tensor Self(const Arguments& a) { return a.self(); }

Tensor Reshaped(const Arguments& a) {
  return Reshape(a.self(), a.sizes(a.has("size") ? "size" : "shape"));
}

Tensor Flatten(const Arguments& a) {
  if (a.self().rank() == 0) return Unsqueeze(a.self(), 0);
  Shape shape = a.self().shape();
  const int rank = a.self().rank();
  ASSIGN_OR_RETURN(const int first, ResolveAxis(a.integer("start_dim"), rank));
  ASSIGN_OR_RETURN(int last, ResolveAxis(a.integer("end_dim"), rank));
  for (; last > first; --last) {
    shape[last - 1] = shape[last - 1] * shape[last];
    shape.erase(shape.begin() + last);
  }
  return Reshape(a.self(), shape);
}

absl::StatusOr<int> Dim(const Arguments& a) {
  return ResolveAxis(a.integer("dim"), a.self().rank());
}

Tensor Unflatten(const Arguments& a) {
  ASSIGN_OR_RETURN(const int axis, Dim(a));
  Shape shape = a.self().shape();
  Shape sizes = a.sizes("sizes");
  std::ranges::replace(sizes, SymInt(-1),
                       FloorDiv(shape[axis], -Product(sizes)));
  shape.insert(shape.erase(shape.begin() + axis), sizes.begin(), sizes.end());
  return Reshape(a.self(), shape);
}

// Axes of another size than 1 stay.
Tensor Squeezed(const Arguments& a) {
  const Tensor x = a.self();
  if (x.rank() == 0) return x;
  ASSIGN_OR_RETURN(
      const std::vector<int> named,
      ResolveAxes(a.has("dim") ? a.integers("dim") : TrailingAxes(x.rank()),
                  x.rank()));
  Axes dropped;
  for (const int axis : named) {
    if (x.shape()[axis] == 1) {
      dropped.push_back(axis);
    } else if (x.shape()[axis].Bounds().Contains(1)) {
      return Unsupported("the rank depends on whether dynamic axis ", axis,
                         " has size 1; name the axes, or give its Dim min=2");
    }
  }
  return Squeeze(x, dropped);
}

Tensor Expanded(const Arguments& a) {
  const Shape from = a.self().shape();
  Shape shape = a.sizes("size");
  for (size_t i = 1; i <= std::min(from.size(), shape.size()); ++i) {
    SymInt& size = shape[shape.size() - i];
    if (size == -1) size = from[from.size() - i];
  }
  return Expand(a.self(), shape);
}

Tensor Transposed(const Arguments& a) {
  if (a.self().rank() < 2) return a.self();
  if (!a.has("dim0")) return Transpose(a.self(), -2, -1);
  return Transpose(a.self(), a.integer("dim0"), a.integer("dim1"));
}

Tensor Reversed(const Arguments& a) {
  Axes order = TrailingAxes(a.self().rank());
  std::ranges::reverse(order);
  return Permute(a.self(), order);
}

// The `length` elements from `index`, which counts from the end if negative.
Tensor Narrow(const Tensor& x, int axis, const SymInt& index,
              const SymInt& length) {
  Shape shape = x.shape();
  const SymInt size = std::exchange(shape[axis], length);
  const SymInt start = index.Bounds().max < 0 ? index + size : index;
  if (!(LessEqual(0, start) && LessEqual(start + length, size)).always()) {
    return Unsupported("the index ", index, " may be out of range for size ",
                       size, "; give its Dim a larger min");
  }
  return x.builder().Compute(shape, [&](Indices indices) {
    indices[axis] = start + indices[axis];
    return x(indices);
  });
}

Tensor Narrowed(const Arguments& a) {
  ASSIGN_OR_RETURN(const int axis, Dim(a));
  return Narrow(a.self(), axis, a.size("start"), a.size("length"));
}

Tensor SliceOf(const Tensor& x, const Arguments& a) {
  return Slice(x, a.integer("dim"), a.optional_size("start"),
               a.optional_size("end"), a.integer("step"));
}

Tensor SelectionOf(const Tensor& x, const Arguments& a) {
  ASSIGN_OR_RETURN(const int axis, Dim(a));
  return Squeeze(Narrow(x, axis, a.size("index"), 1), {axis});
}

Tensor DiagonalOf(const Tensor& x, const Arguments& a) {
  ASSIGN_OR_RETURN(
      const std::vector<int> axes,
      ResolveAxes({a.integer("dim1"), a.integer("dim2")}, x.rank()));
  const SymInt row = Max(-a.size("offset"), 0);
  const SymInt column = Max(a.size("offset"), 0);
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

using Part = Tensor (*)(const Tensor&, const Arguments&);

template <Part kPart>
Tensor OfSelf(const Arguments& a) {
  return kPart(a.self(), a);
}

// A copy of `self` with `src` in place of a part.
template <Part kPart>
Tensor Scatter(const Arguments& a) {
  const Tensor source = Convert(a.tensor("src"), a.self().dtype());
  if (kPart(a.self(), a).AsView() == a.self().AsView()) return source;
  Tensor copy = a.builder().Materialize(a.self());
  RETURN_IF_ERROR(copy.status());
  RETURN_IF_ERROR(a.builder().Assign(kPart(copy, a), source));
  return copy;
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
  Shape lengths(*count, length);
  lengths.back() = size - length * (*count - 1);
  return SplitInto(x, axis, lengths);
}

Results Split(const Arguments& a) {
  ASSIGN_OR_RETURN(const int axis, Dim(a));
  if (a.has("split_sizes")) {
    return SplitInto(a.self(), axis, a.sizes("split_sizes"));
  }
  return SplitEvery(a.self(), axis,
                    a.has("chunks")
                        ? CeilDiv(a.self().shape()[axis], a.size("chunks"))
                        : a.size("split_size"));
}

Results Unbind(const Arguments& a) {
  ASSIGN_OR_RETURN(const int axis, Dim(a));
  ASSIGN_OR_RETURN(std::vector<Tensor> parts, SplitEvery(a.self(), axis, 1));
  for (Tensor& part : parts) part = Squeeze(part, {axis});
  return parts;
}

// Addresses PyTorch's memory, which is known only where `self` covers it.
Tensor AsStrided(const Arguments& a) {
  const TensorMeta* meta = a.meta("self");
  const Shape shape = a.sizes("size");
  const Shape strides = a.sizes("stride");
  if (meta == nullptr || shape.size() != strides.size()) {
    return Invalid("it takes a tensor, and a stride for each size");
  }
  const SymInt first =
      a.optional_size("storage_offset").value_or(meta->offset) - meta->offset;
  const SymInt count = Product(a.self().shape());
  Predicate inside =
      LessEqual(0, first) && LessEqual(first + Span(shape, strides), count);
  for (const SymInt& stride : strides) inside = inside && LessEqual(0, stride);
  if (!IsDense(*meta) || !inside.always()) {
    return Unsupported("the view may reach elements outside its input");
  }
  const Tensor memory = Reshape(Permute(a.self(), MemoryOrder(*meta)), {count});
  RETURN_IF_ERROR(memory.status());
  return a.builder().Compute(shape, [&](const Indices& indices) {
    SymInt address = first;
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      address = address + indices[axis] * strides[axis];
    }
    return memory({address});
  });
}

}  // namespace

std::vector<Lowering> ViewLowerings() {
  using enum Aliasing;
  constexpr std::string_view kTwo = "Tensor self, Tensor other";
  constexpr auto kReshapeAs = +[](const Arguments& a) {
    return Reshape(a.self(), a.tensor("other").shape());
  };
  return {
      {"alias detach detach_ lift_fresh", "Tensor self", Self, kAlways},
      {"view _unsafe_view", "Tensor self, SymInt[] size", Reshaped, kAlways},
      {"reshape", "Tensor self, SymInt[] shape", Reshaped, kIfStridesAllow},
      {"view_as", kTwo, kReshapeAs, kAlways},
      {"reshape_as", kTwo, kReshapeAs, kIfStridesAllow},
      {"flatten.using_ints", "Tensor self, int start_dim=0, int end_dim=-1",
       Flatten, kIfStridesAllow},
      {"unflatten.int", "Tensor self, int dim, SymInt[] sizes", Unflatten,
       kAlways},
      {"squeeze squeeze.dim squeeze.dims", "Tensor self, int[]? dim=None",
       Squeezed, kAlways},
      {"unsqueeze", "Tensor self, int dim",
       +[](const Arguments& a) {
         return Unsqueeze(a.self(), a.integer("dim"));
       },
       kAlways},
      {"expand broadcast_to", "Tensor self, SymInt[] size", Expanded, kAlways},
      {"expand_as", kTwo,
       +[](const Arguments& a) {
         return Expand(a.self(), a.tensor("other").shape());
       },
       kAlways},
      {"permute", "Tensor self, int[] dims",
       +[](const Arguments& a) {
         return Permute(a.self(), a.integers("dims"));
       },
       kAlways},
      {"transpose.int", "Tensor self, int dim0, int dim1", Transposed, kAlways},
      {"t mT", "Tensor self", Transposed, kAlways},
      {"numpy_T", "Tensor self", Reversed, kAlways},
      {"as_strided",
       "Tensor self, SymInt[] size, SymInt[] stride, "
       "SymInt? storage_offset=None",
       AsStrided, kAlways},

      {"narrow", "Tensor self, int dim, SymInt start, SymInt length", Narrowed,
       kAlways},
      {"split.Tensor", "Tensor self, SymInt split_size, int dim=0", Split,
       kAlways},
      {"split_with_sizes", "Tensor self, SymInt[] split_sizes, int dim=0",
       Split, kAlways},
      {"chunk", "Tensor self, int chunks, int dim=0", Split, kAlways},
      {"unbind.int", "Tensor self, int dim=0", Unbind, kAlways},

      {"slice.Tensor",
       "Tensor self, int dim=0, SymInt? start=None, SymInt? end=None, "
       "int step=1",
       OfSelf<SliceOf>, kAlways},
      {"slice_scatter",
       "Tensor self, Tensor src, int dim=0, SymInt? start=None, "
       "SymInt? end=None, int step=1",
       Scatter<SliceOf>},
      {"select.int", "Tensor self, int dim, SymInt index", OfSelf<SelectionOf>,
       kAlways},
      {"select_scatter", "Tensor self, Tensor src, int dim, SymInt index",
       Scatter<SelectionOf>},
      {"diagonal", "Tensor self, int offset=0, int dim1=0, int dim2=1",
       OfSelf<DiagonalOf>, kAlways},
      {"diagonal_scatter",
       "Tensor self, Tensor src, int offset=0, int dim1=0, int dim2=1",
       Scatter<DiagonalOf>},
  };
}

}  // namespace polyloom::torch
