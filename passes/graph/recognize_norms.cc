#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "passes/graph/pattern_site.h"
#include "passes/graph/recognize_rules.h"
#include "sdfg/builder/views.h"

namespace polyloom {
namespace {

using enum ScalarOp;

// Of the norms, and of a linear layer.
enum Input : uint8_t { kWeight = 1, kBias };

// The last axes of a tensor, which a norm takes together.
class Row {
 public:
  Row(const Shape& shape, size_t first) : shape_(shape), first_(first) {
    const Indices axes = AxesOf(shape);
    for (size_t i = first; i < shape.size(); ++i) {
      if (shape[i] == 1) continue;
      iterators_.push_back(axes[i]);
      extents_.push_back(shape[i]);
    }
  }

  // The longest along which `statistic` stays the same.
  static std::optional<Row> Of(const Scalar& statistic, const Shape& shape) {
    const Indices axes = AxesOf(shape);
    size_t first = shape.size();
    while (first > 0 && !DependsOn(statistic, axes[first - 1])) --first;
    while (first < shape.size() && shape[first] == 1) ++first;
    if (first == shape.size()) return std::nullopt;
    return Row(shape, first);
  }

  int64_t axis() const {
    return static_cast<int64_t>(first_) - std::ssize(shape_);
  }
  SymInt size() const { return Product(extents_); }

  std::optional<Scalar> ReducedElement(const Site& site, const Scalar& value,
                                       std::string_view op) const {
    return site.ReducedElement(value, op, iterators_, extents_);
  }

  // `value` as a view with the shape of a row, if all rows read the same.
  std::optional<View> AsParameter(const Scalar& value) const {
    if (value.op() != kRead) return std::nullopt;
    const Indices axes = AxesOf(shape_);
    for (size_t i = 0; i < first_; ++i) {
      if (DependsOn(value, axes[i])) return std::nullopt;
    }
    const Shape shape(shape_.end() + axis(), shape_.end());
    Indices indices = AxesOf(shape);
    indices.insert(indices.begin(), first_, 0);
    return View{Substitute(value.memlet(), BindAxes(indices)), shape};
  }

 private:
  Shape shape_;
  size_t first_;
  Indices iterators_;
  Shape extents_;
};

// A statistic of each row, and where it is stored.
struct Statistic {
  Scalar element;
  Memlet stored;
};

std::optional<Statistic> AsReduction(const Site& site, const Scalar& value,
                                     std::string_view op, const Row& row) {
  const std::optional<Scalar> element = row.ReducedElement(site, value, op);
  if (!element) return std::nullopt;
  return Statistic{*element, site.Open(value).memlet()};
}

// A mean, or a sum divided by the count.
std::optional<Statistic> AsMean(const Site& site, const Scalar& value,
                                const Row& row) {
  if (auto mean = AsReduction(site, value, "mean", row)) return mean;
  const auto [coefficient, powers] = site.AsMonomial(site.Open(value));
  const std::optional<int64_t> count = row.size().AsConstant();
  if (!count || powers.size() != 1 || powers[0].exponent != 1 ||
      !IsRounded(coefficient * static_cast<double>(*count), 1, value.dtype())) {
    return std::nullopt;
  }
  return AsReduction(site, powers[0].base, "sum", row);
}

// The x of x - mean(x), and where that mean is stored.
std::optional<Statistic> AsCentered(const Site& site, const Scalar& value,
                                    const Row& row) {
  const Scalar difference = site.Open(value);
  if (difference.op() != kSub) return std::nullopt;
  std::optional<Statistic> mean = AsMean(site, difference.operands()[1], row);
  if (!mean || mean->element != difference.operands()[0]) return std::nullopt;
  return mean;
}

// The x of mean(x^2).
std::optional<Statistic> AsMeanSquare(const Site& site, const Scalar& value,
                                      const Row& row) {
  const std::optional<Statistic> mean = AsMean(site, value, row);
  if (!mean) return std::nullopt;
  const auto [coefficient, powers] = site.AsMonomial(mean->element);
  if (coefficient != 1 || powers.size() != 1 || powers[0].exponent != 2) {
    return std::nullopt;
  }
  return Statistic{powers[0].base, mean->stored};
}

// The x of the variance of x, without Bessel's correction.
std::optional<Statistic> AsVariance(const Site& site, const Scalar& value,
                                    const Row& row) {
  if (const std::optional<CallResult> variance = site.AsCall(value, {"var"})) {
    if (variance->call->attributes.GetOr("correction", 0.0).value() != 0) {
      return std::nullopt;
    }
    return AsReduction(site, value, "var", row);
  }
  const std::optional<Statistic> square = AsMeanSquare(site, value, row);
  if (!square) return std::nullopt;
  const auto centered = AsCentered(site, square->element, row);
  if (!centered) return std::nullopt;
  return Statistic{centered->element, square->stored};
}

// What stands under the root: a statistic, and perhaps a constant added to it.
std::pair<Scalar, double> SplitEpsilon(const Site& site, const Scalar& value) {
  const Scalar sum = site.Open(value);
  if (sum.op() != kAdd) return {value, 0};
  for (const int side : {0, 1}) {
    const std::optional<double> epsilon = site.AsNumber(sum.operands()[side]);
    if (epsilon && std::isfinite(*epsilon) && *epsilon >= 0) {
      return {sum.operands()[1 - side], *epsilon};
    }
  }
  return {value, 0};
}

// The norm that is weight * numerator / sqrt(radicand).
std::optional<Body> Normalize(const Site& site, const Scalar& numerator,
                              const Scalar& radicand,
                              const std::optional<Scalar>& weight) {
  const View& output = site.filled().value().output;
  const auto [spread, epsilon] = SplitEpsilon(site, radicand);
  const std::optional<Row> row = Row::Of(spread, output.shape);
  if (!row) return std::nullopt;
  const std::optional<View> weights =
      weight ? row->AsParameter(*weight) : std::nullopt;
  if (weight && !weights) return std::nullopt;

  const auto call = [&](const char* op, const Scalar& x,
                        const std::vector<Memlet>& statistics) {
    std::optional<Node> node;
    if (x.op() == kRead &&
        std::ranges::all_of(statistics, [&](const Memlet& statistic) {
          return site.Dies(statistic, {x, weight.value_or(x)});
        })) {
      node =
          site.MakeCall(op, {View{x.memlet(), output.shape}, weights},
                        {{"axis", row->axis()}, {"epsilon", epsilon}}, output);
    }
    return node ? std::optional(Body{*node}) : std::nullopt;
  };
  const auto centered = AsCentered(site, numerator, *row);
  const auto variance = AsVariance(site, spread, *row);
  if (centered && variance && centered->element == variance->element) {
    return call("layer_norm", centered->element,
                {centered->stored, variance->stored});
  }
  const auto square = AsMeanSquare(site, spread, *row);
  if (!square || square->element != numerator) return std::nullopt;
  return call("rms_norm", numerator, {square->stored});
}

}  // namespace

std::optional<Body> RecognizeNorm(Site& site) {
  if (!site.filled()) return std::nullopt;
  auto [coefficient, powers] = site.AsMonomial(site.filled()->value);
  const auto root = std::ranges::find(powers, -0.5, &Power::exponent);
  if (coefficient != 1 || root == powers.end()) return std::nullopt;
  const Scalar radicand = root->base;
  powers.erase(root);
  if (std::cmp_not_equal(std::ranges::count(powers, 1.0, &Power::exponent),
                         powers.size())) {
    return std::nullopt;
  }
  if (powers.size() == 1) {
    return Normalize(site, powers[0].base, radicand, std::nullopt);
  }
  if (powers.size() != 2) return std::nullopt;
  std::optional<Body> norm =
      Normalize(site, powers[0].base, radicand, powers[1].base);
  return norm ? norm
              : Normalize(site, powers[1].base, radicand, powers[0].base);
}

std::optional<Body> AbsorbParameter(Site& site) {
  if (!site.filled()) return std::nullopt;
  const auto& [output, value] = *site.filled();
  if (value.op() != kMul && value.op() != kAdd) return std::nullopt;
  const Input slot = value.op() == kMul ? kWeight : kBias;
  for (const int side : {0, 1}) {
    const Scalar& parameter = value.operands()[1 - side];
    const std::optional<CallResult> layer = site.AsCall(
        value.operands()[side], {"layer_norm", "rms_norm", "linear"});
    if (!layer || layer->call->outputs[0].shape != output.shape ||
        layer->read.subscripts != output.memlet.subscripts) {
      continue;
    }
    auto [op, attributes, inputs, outputs] = *layer->call;
    while (!inputs.back()) inputs.pop_back();
    const int first = ResolveAxis(attributes.GetOr<int64_t>("axis", -1).value(),
                                  static_cast<int>(output.shape.size()))
                          .value();
    const auto view = Row(output.shape, first).AsParameter(parameter);
    if (inputs.size() > slot || !view || !site.Dies(layer->read, {parameter})) {
      continue;
    }
    // With a single row, a residual would pass for a bias.
    if (op == "linear" &&
        !site.constants().IsConstant(view->memlet.container)) {
      continue;
    }
    inputs.resize(slot);
    inputs.push_back(view);
    // That fails for the bias of an RMS norm, which has none.
    if (auto node = site.MakeCall(op, inputs, attributes, output)) {
      return Body{*std::move(node)};
    }
  }
  return std::nullopt;
}

}  // namespace polyloom
