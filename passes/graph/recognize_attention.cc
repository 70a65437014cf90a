#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "passes/analysis/nest.h"
#include "passes/graph/pattern_site.h"
#include "passes/graph/recognize_products.h"
#include "passes/graph/recognize_rules.h"
#include "passes/graph/recognize_scores.h"
#include "sdfg/builder/builder.h"
#include "sdfg/ops/attention.h"

namespace polyloom {
namespace {

using enum ScalarOp;
using Kind = ScoreStep::Kind;
using ops::kHidden;

// What the operands of the node are indexed by. Formulas are written over the
// axes of the site's result and over the iterators of the two sums.
struct Space {
  // The shape of a tensor over `batches` and two more dimensions, and its axes
  // in the place of their iterators.
  std::pair<Shape, Bindings> Arrange(const Dimension& rows,
                                     const Dimension& columns) const {
    Dimensions dimensions = batches;
    dimensions.insert(dimensions.end(), {rows, columns});
    const Shape shape = ExtentsOf(dimensions);
    Bindings axes;
    for (size_t i = 0; const SymInt& axis : AxesOf(shape)) {
      axes[dimensions[i++].iterator.name] = axis;
    }
    return {shape, axes};
  }

  View ViewOf(const Scalar& read, const Dimension& rows,
              const Dimension& columns) const {
    const auto [shape, axes] = Arrange(rows, columns);
    return {Substitute(read.memlet(), axes), shape};
  }

  Dimensions batches;
  Dimension queries;
  Dimension keys;
  Dimension features;
  Dimension results;
};

Dimensions DimensionsOf(const Shape& shape) {
  Dimensions dimensions;
  for (const SymInt& axis : AxesOf(shape)) {
    const Symbol* symbol = axis.AsSymbol();
    dimensions.push_back(
        {symbol ? *symbol : Symbol{}, 0, shape[dimensions.size()]});
  }
  return dimensions;
}

// Takes the last dimension on which none of `values` depends out of
// `dimensions`; one of size 1 only if there is no other.
std::optional<Dimension> TakeUnused(Dimensions& dimensions,
                                    const std::vector<Scalar>& values) {
  for (const bool is_trivial : {false, true}) {
    for (auto next = dimensions.end(); next != dimensions.begin();) {
      const Dimension dimension = *--next;
      const auto uses = [&](const Scalar& value) {
        return !is_trivial && DependsOn(value, dimension.iterator);
      };
      if ((dimension.end == 1) == is_trivial &&
          std::ranges::none_of(values, uses)) {
        dimensions.erase(next);
        return dimension;
      }
    }
  }
  return std::nullopt;
}

// select(visible, product * scale, fill) + addend: the order in which the node
// works.
struct Masking {
  double scale = 1;
  std::optional<Scalar> visible;
  double fill = kHidden;
  std::optional<Scalar> addend;
};

// Brings the steps into that order, unless they fill with different numbers.
std::optional<Masking> Combine(const std::vector<ScoreStep>& steps) {
  Masking all;
  auto& [scale, visible, fill, addend] = all;
  for (const auto& [kind, number, operand] : steps) {
    if (kind == Kind::kScale) {
      scale *= number;
      fill *= number;
      if (addend) addend = *addend * LiteralLike(*addend, number);
    } else if (kind == Kind::kAdd) {
      addend = addend ? *addend + operand.value() : operand;
    } else if (!visible || fill == number) {
      const Scalar& shown = operand.value();
      visible = visible ? Scalar::Apply(kAnd, {*visible, shown}) : shown;
      fill = number;
      if (addend) addend = Select(shown, *addend, LiteralLike(*addend, 0));
    } else {
      return std::nullopt;
    }
  }
  return all;
}

// The mask of bools that `addend` was made from, or else `addend`.
Scalar AsBoolsIfPossible(const Site& site, const Scalar& addend) {
  const Scalar formula = site.Open(addend);
  const bool is_bools = formula.op() == kSelect &&
                        site.AsNumber(formula.operands()[1]) == 0 &&
                        site.AsNumber(formula.operands()[2]) == kHidden;
  return is_bools ? formula.operands()[0] : addend;
}

struct Attention {
  Space space;
  Scalar query;
  Scalar key;
  Scalar value;
  std::string softmax;
  Masking masking;
};

// With `weight` and `value` as the factors of a sum over `keys`.
std::optional<Attention> Match(const Site& site, const Shape& shape,
                               const Dimension& keys, const Scalar& weight,
                               const Scalar& value) {
  const std::optional<Softmax> softmax = AsSoftmax(site, weight, keys);
  if (!softmax) return std::nullopt;
  const std::optional<Score> score = AsScore(site, softmax->score);
  if (!score) return std::nullopt;
  const std::optional<DotProduct> product = AsDotProduct(
      site, *score->product.call, score->product.read.subscripts, "feature");
  if (!product) return std::nullopt;
  const int side = DependsOn(product->factors[0], keys.iterator) ? 1 : 0;
  if (DependsOn(product->factors[side], keys.iterator)) return std::nullopt;
  const ScaledRead query = SplitScale(site, product->factors[side]);
  const ScaledRead key = SplitScale(site, product->factors[1 - side]);

  Dimensions batches = DimensionsOf(shape);
  const auto results = TakeUnused(batches, {softmax->score});
  const auto queries = TakeUnused(batches, {key.read, value});
  if (!results || !queries) return std::nullopt;
  // Without keys the product is 0, where the node divides by a sum of 0.
  if (keys.end.Bounds().min < 1 && keys.end != queries->end &&
      softmax->kind == "plain") {
    return std::nullopt;
  }
  const Space space = {batches, *queries, keys, product->terms, *results};
  std::optional<Masking> masking = Combine(score->steps);
  if (!masking ||
      !site.Dies(score->product.read,
                 {query.read, key.read, value, masking->addend.value_or(value),
                  masking->visible.value_or(value)})) {
    return std::nullopt;
  }
  masking->scale *= query.scale * key.scale;
  return Attention{space,
                   query.read,
                   key.read,
                   value,
                   std::string(softmax->kind),
                   *std::move(masking)};
}

std::optional<Body> Replace(const Site& site, const Attention& attention,
                            const Scalar& result) {
  const auto& [space, query, key, value, softmax, masking] = attention;
  Body body;
  Builder builder(site.sdfg(), body);
  builder.set_location(site.node().location);
  const auto store = [&](const Scalar& mask) {
    const auto [shape, axes] = space.Arrange(space.queries, space.keys);
    const Scalar element = Substitute(mask, axes);
    const Tensor tensor(builder, WithoutBroadcasts(shape, element), element);
    return (tensor.AsView() ? tensor : builder.Materialize(tensor))
        .AsView()
        .value();
  };

  std::vector<std::optional<View>> inputs = {
      space.ViewOf(query, space.queries, space.features),
      space.ViewOf(key, space.keys, space.features),
      space.ViewOf(value, space.keys, space.results), std::nullopt};
  Attributes attributes = {{"scale", masking.scale}};
  if (softmax != "safe") attributes.Set("softmax", softmax);
  if (masking.addend) {
    inputs.back() = store(AsBoolsIfPossible(site, *masking.addend));
  }
  if (masking.visible) {
    inputs.emplace_back(store(*masking.visible));
    attributes.Set("fill", masking.fill);
  }
  std::optional<Node> call =
      site.MakeCall("attention", std::move(inputs), std::move(attributes),
                    space.ViewOf(result, space.queries, space.results));
  if (!call) return std::nullopt;
  body.push_back(*std::move(call));
  return body;
}

}  // namespace

std::optional<Body> RecognizeAttention(Site& site) {
  const auto* call = site.node().As<LibraryNode>();
  if (call == nullptr || call->outputs.size() != 1) return std::nullopt;
  const View& output = call->outputs[0];
  const Indices axes = AxesOf(output.shape);
  const Scalar result = site.Read(output, axes);
  const std::optional<DotProduct> sum = AsDotProduct(site, *call, axes, "key");
  if (!sum || !IsFloat(result.dtype()) || IsHalf(result.dtype())) {
    return std::nullopt;
  }
  for (const int side : {0, 1}) {
    if (const std::optional<Attention> attention =
            Match(site, output.shape, sum->terms, sum->factors[side],
                  sum->factors[1 - side])) {
      return Replace(site, *attention, result);
    }
  }
  return std::nullopt;
}

}  // namespace polyloom
