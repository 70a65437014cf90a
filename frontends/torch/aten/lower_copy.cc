// Operators that create, convert or rearrange elements without arithmetic.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

// The shape and type are as given, or else those of `self`, or else none and
// `fallback`.
Tensor Filled(const Arguments& a, const Tensor& value,
              DType fallback = DType::kFloat32) {
  Shape shape;
  if (a.has("self")) {
    shape = a.self().shape();
    fallback = a.self().dtype();
  }
  return Expand(Convert(value, a.dtype_or(fallback)),
                a.has("size") ? a.sizes("size") : shape);
}

template <int kValue>
Tensor FilledWith(const Arguments& a) {
  return Filled(a, a.builder().Fill({}, Literal::Int(DType::kInt64, kValue)));
}

Tensor Full(const Arguments& a) {
  return Filled(a, a.tensor("fill_value"), ResultType(a, {"fill_value"}));
}

// Computes in int64 or float64, as PyTorch does.
Tensor Arange(const Arguments& a) {
  const DType natural = ResultType(a, {"start", "end", "step"});
  const DType dtype = a.dtype_or(natural);
  SymInt count;
  if (a["start"].As<SymInt>() != nullptr && a["end"].As<SymInt>() != nullptr &&
      a["step"].As<SymInt>() != nullptr) {
    count = Max(CeilDiv(a.size("end") - a.size("start"), a.size("step")), 0);
  } else {
    const double steps = (a.real("end") - a.real("start")) / a.real("step");
    if (!IsFloat(dtype) || !(steps >= 0 && steps < 0x1p62)) {
      return Unsupported("float bounds must be constant, and give floats");
    }
    count = static_cast<int64_t>(std::ceil(steps));
  }
  const DType wide = IsFloat(natural) ? DType::kFloat64 : DType::kInt64;
  const Tensor position = a.builder().Compute({count}, [&](const Indices& i) {
    return Cast(Scalar::Index(i[0]), wide);
  });
  return Cast(Convert(a.tensor("start"), wide) +
                  position * Convert(a.tensor("step"), wide),
              dtype);
}

Tensor To(const Arguments& a) {
  const Tensor like = a.tensor(a.has("other") ? "other" : "self");
  return Convert(a.self(), a.dtype_or(like.dtype()));
}

// Tracing has checked this, and the types of inputs are checked in each call.
Results AssertMetadata(const Arguments& /*unused*/) {
  return std::vector<Tensor>();
}

std::vector<Tensor> PromotedList(const Arguments& a) {
  std::vector<Tensor> parts = a.tensors("tensors");
  DType dtype = DType::kBool;
  for (const Tensor& part : parts) dtype = PromoteTypes(dtype, part.dtype());
  for (Tensor& part : parts) part = Convert(part, dtype);
  return parts;
}

// A part of shape [0] is skipped, whatever the rank of the others.
Tensor Cat(const Arguments& a) {
  const std::vector<Tensor> all = PromotedList(a);
  std::vector<Tensor> parts = all;
  std::erase_if(parts, [](const Tensor& x) { return x.shape() == Shape{0}; });
  if (parts.empty() && !all.empty()) return all.front();
  return Concatenate(parts, a.integer("dim"));
}

Tensor Stack(const Arguments& a) {
  std::vector<Tensor> parts = PromotedList(a);
  for (Tensor& part : parts) part = Unsqueeze(part, a.integer("dim"));
  return Concatenate(parts, a.integer("dim"));
}

// `pad` holds the amounts before and after, from the last axis backward.
Tensor Padded(const Arguments& a) {
  if (a.has("mode") && a.text("mode") != "constant") {
    return Unsupported("the mode ", a.text("mode"), " is not supported");
  }
  const Tensor x = a.self();
  Shape amounts = a.sizes("pad");
  if (amounts.size() > 2 * x.shape().size()) {
    return Invalid("it pads more axes than there are");
  }
  amounts.resize(2 * x.shape().size());
  Shape before;
  Shape after;
  for (auto pair = amounts.rbegin(); pair != amounts.rend(); pair += 2) {
    after.push_back(pair[0]);
    before.push_back(pair[1]);
  }
  const Scalar fill =
      Convert(a.optional_tensor("value").value_or(ScalarLike(x, 0)), x.dtype())
          .element();
  if (fill.op() != ScalarOp::kLiteral) {
    return Unsupported("the value must be constant");
  }
  return Pad(x, before, after, fill.literal());
}

Tensor Flip(const Arguments& a) {
  Tensor x = a.self();
  if (x.rank() == 0) return x;
  for (const int64_t axis : a.integers("dims")) {
    x = Slice(x, axis, std::nullopt, std::nullopt, -1);
  }
  return x;
}

// Broadcasts each axis to [repeats, size], and merges the two.
Tensor Repeat(const Arguments& a) {
  const Shape repeats = a.sizes("repeats");
  Shape sizes = a.self().shape();
  if (repeats.size() < sizes.size())
    return Invalid("there are too few repeats");
  sizes.insert(sizes.begin(), repeats.size() - sizes.size(), 1);
  Shape spaced;
  Shape tiled;
  Shape merged;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    spaced.insert(spaced.end(), {1, sizes[axis]});
    tiled.insert(tiled.end(), {repeats[axis], sizes[axis]});
    merged.push_back(repeats[axis] * sizes[axis]);
  }
  return Reshape(Expand(Reshape(a.self(), spaced), tiled), merged);
}

}  // namespace

std::vector<Lowering> CopyLowerings() {
  constexpr std::string_view kSized = "SymInt[] size, ScalarType? dtype=None";
  constexpr std::string_view kLike = "Tensor self, ScalarType? dtype=None";
  constexpr std::string_view kNew =
      "Tensor self, SymInt[] size, ScalarType? dtype=None";
  return {
      {"zeros empty.memory_format", kSized, FilledWith<0>},
      {"zeros_like empty_like zero", kLike, FilledWith<0>},
      {"new_zeros new_empty", kNew, FilledWith<0>},
      {"ones", kSized, FilledWith<1>},
      {"ones_like", kLike, FilledWith<1>},
      {"new_ones", kNew, FilledWith<1>},
      {"full", "SymInt[] size, Scalar fill_value, ScalarType? dtype=None",
       Full},
      {"full_like new_full",
       "Tensor self, SymInt[]? size=None, Scalar fill_value, "
       "ScalarType? dtype=None",
       Full},
      {"scalar_tensor", "Scalar s, ScalarType? dtype=None",
       +[](const Arguments& a) { return Filled(a, a.tensor("s")); }},
      {"fill.Scalar fill.Tensor", "Tensor self, Tensor value",
       +[](const Arguments& a) { return Filled(a, a.tensor("value")); }},
      {"copy", "Tensor self, Tensor src",
       +[](const Arguments& a) { return Filled(a, a.tensor("src")); }},
      {"arange arange.start arange.start_step",
       "Scalar start=0, Scalar end, Scalar step=1, ScalarType? dtype=None",
       Arange},

      {"clone lift_fresh_copy _to_copy", kLike, To},
      {"contiguous type_as to.dtype to.device to.dtype_layout to.other",
       "Tensor self, Tensor? other=None, ScalarType? dtype=None, "
       "bool copy=False",
       To, Aliasing::kIfUnchanged},
      {"_assert_tensor_metadata",
       "Tensor a, SymInt[]? size=None, SymInt[]? stride=None, "
       "ScalarType? dtype=None",
       AssertMetadata},

      {"cat concat concatenate", "Tensor[] tensors, int dim=0", Cat},
      {"stack", "Tensor[] tensors, int dim=0", Stack},
      {"pad",
       "Tensor self, SymInt[] pad, str mode=constant, Scalar? value=None",
       Padded},
      {"constant_pad_nd", "Tensor self, SymInt[] pad, Scalar value=0", Padded},
      {"flip", "Tensor self, int[] dims", Flip},
      {"repeat", "Tensor self, SymInt[] repeats", Repeat},
  };
}

}  // namespace polyloom::torch
