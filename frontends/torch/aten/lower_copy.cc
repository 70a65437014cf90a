// Operators that convert or rearrange elements without arithmetic.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "frontends/torch/aten/constant_pad.h"
#include "frontends/torch/aten/formulas.h"
#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/formulas.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

Tensor To(const Arguments& a) {
  const Tensor like = a.tensor(a.has("other") ? "other" : "self");
  return Convert(a.self(), a.dtype_or(like.dtype()));
}

std::vector<Tensor> PromotedList(const Arguments& a) {
  std::vector<Tensor> parts = a.tensors("tensors");
  DType dtype = DType::kBool;
  for (const Tensor& part : parts) dtype = PromoteTypes(dtype, part.dtype());
  for (Tensor& part : parts) part = Convert(part, dtype);
  return parts;
}

// A part of shape [0] is skipped, whatever the rank of the others.
Tensor Join(const std::vector<Tensor>& all, int64_t axis) {
  std::vector<Tensor> parts = all;
  std::erase_if(parts, [](const Tensor& x) { return x.shape() == Shape{0}; });
  if (parts.empty() && !all.empty()) return all.front();
  return Concatenate(parts, axis);
}

Tensor Cat(const Arguments& a) {
  return Join(PromotedList(a), a.integer("dim"));
}

Tensor Stack(const Arguments& a) {
  std::vector<Tensor> parts = PromotedList(a);
  for (Tensor& part : parts) part = Unsqueeze(part, a.integer("dim"));
  return Concatenate(parts, a.integer("dim"));
}

Tensor StackHorizontally(const Arguments& a) {
  std::vector<Tensor> parts = PromotedList(a);
  for (Tensor& part : parts) part = AtLeast1d(part);
  return Join(parts, parts.empty() || parts.front().rank() == 1 ? 0 : 1);
}

Tensor StackVertically(const Arguments& a) {
  std::vector<Tensor> parts = PromotedList(a);
  for (Tensor& part : parts) {
    if (part.rank() < 2) part = Unsqueeze(Flat(part), 0);
  }
  return Concatenate(parts, 0);
}

Tensor Flip(Tensor x, const Axes& axes) {
  if (x.rank() == 0) return x;
  for (const int64_t axis : axes) {
    x = Slice(x, axis, std::nullopt, std::nullopt, -1);
  }
  return x;
}

Tensor Rotate(const Arguments& a) {
  const Axes plane = a.integers("dims");
  if (plane.size() != 2) return Invalid("it takes two axes");
  Tensor x = a.self();
  for (int64_t turns = a.integer("k") & 3; turns > 0; --turns) {
    x = Transpose(Flip(x, {plane[1]}), plane[0], plane[1]);
  }
  return x;
}

Tensor RollAlong(const Tensor& x, int64_t named, const SymInt& shift) {
  RETURN_IF_ERROR(x.status());
  if (Product(x.shape()) == 0) return x;
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(named, x.rank()));
  return x.builder().Compute(x.shape(), [&](Indices indices) {
    indices[axis] = Mod(indices[axis] - shift, Max(x.shape()[axis], 1));
    return x(indices);
  });
}

// Without axes, rolls all elements as one row.
Tensor Roll(const Arguments& a) {
  const Shape shifts = a.sizes("shifts");
  Axes axes = a.integers("dims");
  Tensor x = axes.empty() ? Flat(a.self()) : a.self();
  if (axes.empty()) axes = {0};
  if (axes.size() != shifts.size()) {
    return Invalid("it takes a shift for each axis");
  }
  for (size_t i = 0; i < axes.size(); ++i) x = RollAlong(x, axes[i], shifts[i]);
  return Reshape(x, a.self().shape());
}

// Broadcasts each axis to [repeats, size], and merges the two. The shorter of
// the shape and the repeats starts with ones.
Tensor RepeatEach(const Arguments& a) {
  const Tensor x = a.has("dim") ? AtLeast1d(a.self()) : Flat(a.self());
  ASSIGN_OR_RETURN(const int axis, a.has("dim") ? Dim(a) : 0);
  Shape spread = x.shape();
  spread.insert(spread.begin() + axis + 1, a.size("repeats"));
  Shape merged = x.shape();
  merged[axis] = merged[axis] * a.size("repeats");
  if (const std::optional<SymInt> size = a.optional_size("output_size")) {
    RETURN_IF_ERROR(Require(a.builder(),
                            InRange(merged[axis], *size, *size + 1),
                            "output_size is not the size of the result"));
  }
  return Reshape(Expand(Unsqueeze(x, axis + 1), spread), merged);
}

template <ops::Side kSide>
Tensor Triangle(const Arguments& a) {
  return ops::Triangle(a.self(), kSide, a.size("diagonal"));
}

}  // namespace

std::vector<Lowering> CopyLowerings() {
  constexpr std::string_view kList = "Tensor[] tensors";
  constexpr std::string_view kTriangle = "Tensor self, SymInt diagonal=0";
  return KeepingHalves({
      {"clone lift_fresh_copy _to_copy", "Tensor self, ScalarType? dtype=None",
       To},
      {"contiguous type_as to.dtype to.device to.dtype_layout to.other",
       "Tensor self, Tensor? other=None, ScalarType? dtype=None, "
       "bool copy=False",
       To, Aliasing::kIfUnchanged},

      {"cat concat concatenate", "Tensor[] tensors, int dim=0", Cat},
      {"stack", "Tensor[] tensors, int dim=0", Stack},
      {"hstack", kList, StackHorizontally},
      {"vstack row_stack", kList, StackVertically},
      {"constant_pad_nd", "Tensor self, SymInt[] pad, Scalar value=0",
       ConstantPad},

      {"flip", "Tensor self, int[] dims",
       +[](const Arguments& a) { return Flip(a.self(), a.integers("dims")); }},
      {"flipud", kUnary,
       +[](const Arguments& a) { return Flip(a.self(), {0}); }},
      {"fliplr", kUnary,
       +[](const Arguments& a) { return Flip(a.self(), {1}); }},
      {"rot90", "Tensor self, int k=1, int[] dims=[0,1]", Rotate},
      {"roll", "Tensor self, SymInt[] shifts, int[] dims=[]", Roll},
      {"repeat", "Tensor self, SymInt[] repeats",
       +[](const Arguments& a) {
         return ops::Tile(a.self(), a.sizes("repeats"));
       }},
      {"tile", "Tensor self, SymInt[] dims",
       +[](const Arguments& a) {
         return ops::Tile(a.self(), a.sizes("dims"));
       }},
      {"repeat_interleave.self_int",
       "Tensor self, SymInt repeats, int? dim=None, SymInt? output_size=None",
       RepeatEach},
      {"tril", kTriangle, Triangle<ops::Side::kLower>},
      {"triu", kTriangle, Triangle<ops::Side::kUpper>},
  });
}

}  // namespace polyloom::torch
