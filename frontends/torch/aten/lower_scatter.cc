// Writes at positions that are data. Of two to one element, the later wins.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontends/torch/aten/advanced_index.h"
#include "frontends/torch/aten/formulas.h"
#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/checked_index.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

// The places that a scatter writes, in any tensor of one shape.
struct Places {
  std::string_view op;
  int64_t axis;
  std::vector<Tensor> positions;

  // Without a combiner, `updates` replace what is there.
  Tensor Write(const Tensor& x, const Tensor& updates,
               std::optional<Combiner> combiner = std::nullopt) const {
    Attributes attributes = {{"axis", axis}};
    if (combiner) attributes.Set("combiner", std::string(Name(*combiner)));
    Operands operands = {AtLeast1d(x), Convert(updates, x.dtype())};
    operands.insert(operands.end(), positions.begin(), positions.end());
    return Reshape(CallOne(op, operands, attributes), x.shape());
  }
};

std::optional<Combiner> Accumulation(const Arguments& a) {
  return a.flag("accumulate") ? std::optional(Combiner::kAdd) : std::nullopt;
}

// How many elements of `mask` are true before each, in row-major order. Makes a
// call fail unless the total is from `least` to `most`.
Tensor Ranks(const Tensor& mask, const SymInt& least, const SymInt& most) {
  RETURN_IF_ERROR(mask.status());
  const Tensor ones = Cast(Flat(mask), DType::kInt64);
  const Tensor total = Sum(ones, {0});
  RETURN_IF_ERROR(mask.builder().Require(
      (SizeLike(mask, least) <= total) & (total <= SizeLike(mask, most)),
      "the number of values does not suit the mask"));
  return Reshape(Scan(ones, 0, "add") - ones, mask.shape());
}

Tensor MaskedScatter(const Arguments& a) {
  ASSIGN_OR_RETURN(const Shape shape,
                   BroadcastShapes(a.self().shape(), a.tensor("mask").shape()));
  const Tensor mask = Expand(a.tensor("mask"), shape);
  const Tensor source = Flat(a.tensor("source"));
  const Tensor ranks = Ranks(mask, 0, Product(source.shape()));
  return Where(mask, CallOne("gather", {source, ranks}, {{"axis", 0}}),
               a.self());
}

// x[:, ..., mask] = values, with the mask from `axis` on. It needs no tensor
// whose size depends on the mask.
Tensor PutUnderMask(const Arguments& a, int axis, Tensor mask) {
  const Tensor x = a.self();
  const int later = x.rank() - axis - mask.rank();
  if (later < 0 || !std::equal(mask.shape().begin(), mask.shape().end(),
                               x.shape().begin() + axis)) {
    return Invalid(
        "the mask does not have the shape of the axes that it indexes");
  }
  mask = Cast(mask, DType::kBool);
  Tensor values = Convert(a.tensor("values"), x.dtype());
  Shape shape = values.shape();
  while (std::ssize(shape) <= later) shape.insert(shape.begin(), 1);
  const auto counted = shape.end() - later - 1;
  const SymInt& count = *counted;
  if (count == 1) {
    shape.insert(shape.erase(counted), mask.rank(), 1);
    values = Reshape(values, shape);
  } else {
    values = CallOne("gather", {values, Ranks(mask, count, count)},
                     {{"axis", -later - 1}});
  }
  for (int i = 0; i < later; ++i) mask = Unsqueeze(mask, -1);
  return Where(mask, a.flag("accumulate") ? Plus(x, values) : values, x);
}

// Tracing does not relate a varying size of the values to that of the indices.
Tensor OnePerPlace(const Tensor& values, const Tensor& x,
                   const AdvancedIndex& index) {
  Shape common;
  for (const Tensor& position : index.positions) {
    ASSIGN_OR_RETURN(common, BroadcastShapes(common, position.shape()));
  }
  Shape places = x.shape();
  const auto first = places.begin() + index.axis;
  places.insert(places.erase(first, first + std::ssize(index.positions)),
                common.begin(), common.end());
  Shape shape = values.shape();
  for (int i = 1; i <= std::min(values.rank(), static_cast<int>(places.size()));
       ++i) {
    if (shape.end()[-i].Bounds().min > 1) shape.end()[-i] = places.end()[-i];
  }
  return WithShape(values, shape);
}

Tensor IndexPut(const Arguments& a) {
  const Operands indices = a.optional_tensors("indices");
  const auto given = [](const auto& index) { return index.has_value(); };
  const auto first = std::ranges::find_if(indices, given);
  if (std::ranges::count_if(indices, given) == 1 && IsMask(**first)) {
    return PutUnderMask(a, static_cast<int>(first - indices.begin()), **first);
  }
  ASSIGN_OR_RETURN(const AdvancedIndex index,
                   AdvancedIndex::Of(a.self(), indices));
  Axes back(index.order.size());
  for (int axis = 0; axis < std::ssize(back); ++axis) {
    back[index.order[axis]] = axis;
  }
  const Places places = {"scatter", index.axis, index.positions};
  const Tensor x = Permute(a.self(), index.order);
  return Permute(places.Write(x, OnePerPlace(a.tensor("values"), x, index),
                              Accumulation(a)),
                 back);
}

Tensor Put(const Arguments& a) {
  const Tensor x = Flat(a.self());
  const Places places = {"scatter",
                         0,
                         {CheckedIndex(Flat(a.tensor("index")), x.shape()[0],
                                       Negative::kFromEnd)}};
  return Reshape(places.Write(x, Flat(a.tensor("source")), Accumulation(a)),
                 a.self().shape());
}

// Merges `updates` into `self` as the arguments `reduce` and `include_self`
// say.
Tensor Merged(const Arguments& a, const Places& places, const Tensor& updates) {
  Tensor x = a.self();
  if (!a.has("reduce")) return places.Write(x, updates);
  const std::string& name = a.text("reduce");
  Combiner combiner = Combiner::kAdd;
  if (name == "prod" || name == "multiply") {
    combiner = Combiner::kMul;
  } else if (name == "amax" || name == "max") {
    combiner = Combiner::kMax;
  } else if (name == "amin" || name == "min") {
    combiner = Combiner::kMin;
  } else if (name != "sum" && name != "add" && name != "mean") {
    return Invalid("the reduction ", name, " is unknown");
  }
  const bool includes_self = !a.has("include_self") || a.flag("include_self");
  if (!includes_self) {
    x = places.Write(x, a.builder().Fill({}, Identity(combiner, x.dtype())));
  }
  x = places.Write(x, updates, combiner);
  if (name != "mean") return x;
  const Tensor one = ScalarLike(x, 1);
  const Tensor counts =
      places.Write(Expand(ScalarLike(x, includes_self ? 1 : 0), x.shape()), one,
                   Combiner::kAdd);
  const Tensor divisor = Where(Equal(counts, 0), one, counts);
  return IsFloat(x.dtype()) ? x / divisor : FloorDivide(x, divisor);
}

absl::StatusOr<Places> PlacesAlongDim(const Arguments& a, std::string_view op,
                                      Negative negative = Negative::kRefused) {
  ASSIGN_OR_RETURN(const int axis, Dim(a));
  const SymInt size = AtLeast1d(a.self()).shape()[axis];
  return Places{
      op, axis, {CheckedIndex(AtLeast1d(a.tensor("index")), size, negative)}};
}

Tensor IndexMerge(const Arguments& a) {
  ASSIGN_OR_RETURN(const Places places, PlacesAlongDim(a, "scatter"));
  const Tensor source = a.tensor("source");
  return Merged(a, places,
                a.has("alpha") ? Scaled(source, a, "alpha") : source);
}

Tensor IndexFill(const Arguments& a) {
  ASSIGN_OR_RETURN(const Places places,
                   PlacesAlongDim(a, "scatter", Negative::kFromEnd));
  return places.Write(a.self(), a.tensor("value"));
}

// `src` may be larger than `index`.
Tensor ScatterElements(const Arguments& a) {
  const Shape shape = a.tensor("index").shape();
  if (Product(shape) == 0) return a.self();
  ASSIGN_OR_RETURN(const Places places, PlacesAlongDim(a, "scatter_elements"));
  if (a.has("value")) return Merged(a, places, a.tensor("value"));
  const Tensor source = AtLeast1d(a.tensor("src"));
  const Shape& used = places.positions.front().shape();
  RETURN_IF_ERROR(places.positions.front().status());
  if (source.rank() != std::ssize(used)) return Invalid("the ranks differ");
  Predicate fits;
  for (size_t axis = 0; axis < used.size(); ++axis) {
    fits = fits && LessEqual(used[axis], source.shape()[axis]);
  }
  RETURN_IF_ERROR(Require(a.builder(), fits, "index is larger than src"));
  return Merged(a, places, a.builder().Compute(used, [&](const Indices& i) {
    return Guard(fits, source(i), LiteralLike(source.element(), 0));
  }));
}

}  // namespace

std::vector<Lowering> ScatterLowerings() {
  std::vector<Lowering> all = KeepingHalves({
      {"index_put _unsafe_index_put _index_put_impl",
       "Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False, "
       "bool unsafe=False",
       IndexPut},
      {"put", "Tensor self, Tensor index, Tensor source, bool accumulate=False",
       Put},
      {"masked_scatter", "Tensor self, Tensor mask, Tensor source",
       MaskedScatter},
      {"index_copy", "Tensor self, int dim, Tensor index, Tensor source",
       IndexMerge},
      {"index_fill.int_Scalar index_fill.int_Tensor",
       "Tensor self, int dim, Tensor index, Tensor value", IndexFill},
      {"scatter.src scatter.reduce",
       "Tensor self, int dim, Tensor index, Tensor src, str? reduce=None",
       ScatterElements},
      {"scatter.value scatter.value_reduce",
       "Tensor self, int dim, Tensor index, Scalar value, str? reduce=None",
       ScatterElements},
  });
  all.insert(
      all.end(),
      {{"index_add",
        "Tensor self, int dim, Tensor index, Tensor source, Scalar alpha=1, "
        "str reduce=sum",
        IndexMerge},
       {"index_reduce",
        "Tensor self, int dim, Tensor index, Tensor source, str reduce, "
        "bool include_self=True",
        IndexMerge},
       {"scatter_add scatter_reduce.two",
        "Tensor self, int dim, Tensor index, Tensor src, str reduce=sum, "
        "bool include_self=True",
        ScatterElements}});
  return all;
}

}  // namespace polyloom::torch
