#include "passes/algorithms/winograd_bounds.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "passes/algorithms/winograd_matrices.h"

namespace polyloom {
namespace {

// The most that E may be of L. The error of a tile that just passes is about
// 1e-5 of a result's own terms. Noise gives a ratio of 10, and the sparsest
// layers of a trained network about 100.
constexpr double kMostRatio = 192;
// A filter that fails takes its whole vector with it.
constexpr int64_t kFiltersPerHopelessOne = 64;

// Added to the factors of E^2, so that it cannot underflow to zero.
constexpr double kLeastOfWeights = 0x1p-40;
constexpr double kLeastOfInputs = 0x1p-80;

// Multiples of the inverse of this count as small integers do.
constexpr float kExactDenominator = 256;

// Reads the weights of a product.
class Filters {
 public:
  static constexpr int64_t kTaps = kWinogradTaps * kWinogradTaps;

  // Nothing unless they lie at even strides.
  static std::optional<Filters> Of(const Sdfg& sdfg,
                                   const WindowProduct& product) {
    const Memlet& weights = product.weights;
    Filters filters;
    filters.values_ = sdfg.ArrayOf(weights.container).elements<float>();
    SymInt offset = sdfg[weights.container].Offset(weights.subscripts);
    for (const Dimension& dimension :
         {product.group, product.filter, product.channel, product.tap[0],
          product.tap[1]}) {
      const int64_t stride =
          Coefficient(offset, dimension.iterator.name).value_or(0);
      filters.strides_.push_back(stride);
      offset = offset - dimension.iterator * stride;
    }
    if (!offset.AsConstant() || !weights.predicate.always()) return {};
    filters.first_ = offset.constant_term();
    return filters;
  }

  std::array<float, kTaps> Taps(int64_t group, int64_t filter,
                                int64_t channel) const {
    const int64_t first = first_ + group * strides_[0] + filter * strides_[1] +
                          channel * strides_[2];
    std::array<float, kTaps> taps{};
    for (int64_t i = 0; i < kTaps; ++i) {
      taps[i] = values_[first + i / kWinogradTaps * strides_[3] +
                        i % kWinogradTaps * strides_[4]];
    }
    return taps;
  }

 private:
  absl::Span<const float> values_;
  int64_t first_ = 0;
  std::vector<int64_t> strides_;
};

// The magnitudes of one filter's taps, by channel.
struct Magnitudes {
  void Add(absl::Span<const float> taps) {
    double most = 0;
    double least = std::numeric_limits<double>::infinity();
    for (const float tap : taps) {
      most = std::max<double>(most, std::abs(tap));
      least = std::min<double>(least, std::abs(tap));
      is_finite = is_finite && std::isfinite(tap);
      is_exact = is_exact && std::fmod(tap * kExactDenominator, 1) == 0;
    }
    largest.push_back(most);
    smallest.push_back(least);
  }

  std::vector<double> largest;
  std::vector<double> smallest;
  bool is_finite = true;
  bool is_exact = true;
};

// Pairwise, which leaves no long chain of dependent operations.
Scalar Fold(ScalarOp op, absl::Span<const Scalar> values) {
  if (values.size() == 1) return values.front();
  const size_t half = values.size() / 2;
  return Scalar::Apply(
      op, {Fold(op, values.first(half)), Fold(op, values.subspan(half))});
}

// Magnitudes are ordered as their bits are, and integers compare faster.
Scalar Extreme(ScalarOp op, std::vector<Scalar> magnitudes) {
  for (Scalar& value : magnitudes) {
    value = Scalar::Apply(ScalarOp::kBitcast, {value}, DType::kInt32);
  }
  return Scalar::Apply(ScalarOp::kBitcast, {Fold(op, magnitudes)},
                       DType::kFloat32);
}

}  // namespace

std::optional<Array> BoundsOfWeights(const Sdfg& sdfg,
                                     const WindowProduct& product) {
  const std::optional<Filters> weights = Filters::Of(sdfg, product);
  if (!weights) return std::nullopt;
  const int64_t groups = Typical(product.group.end);
  const int64_t filters = Typical(product.filter.end);
  const int64_t channels = Typical(product.channel.end);
  Array bounds(DType::kFloat32, {kWinogradBounds, groups, filters, channels});
  float* of_error = bounds.mutable_elements<float>().data();
  float* of_terms = of_error + bounds.size() / kWinogradBounds;
  int64_t hopeless = 0;
  for (int64_t i = 0; i < groups * filters; ++i) {
    Magnitudes filter;
    for (int64_t channel = 0; channel < channels; ++channel) {
      filter.Add(weights->Taps(i / filters, i % filters, channel));
    }
    const double scale = std::ranges::max(filter.largest);
    if (!filter.is_finite || (filter.is_exact && scale > 0)) return {};
    double error = 0;
    double terms = 0;
    for (int64_t channel = 0; channel < channels; ++channel) {
      const auto squared = [&](double magnitude) {
        return scale > 0 ? std::pow(magnitude / scale, 2) : 0;
      };
      error += * of_error++ = static_cast<float>(
          squared(filter.largest[channel]) + (scale > 0 ? kLeastOfWeights : 0));
      terms += * of_terms++ =
          static_cast<float>(squared(filter.smallest[channel] * kMostRatio));
    }
    // In noise, the largest input is about the smallest sum of a block.
    hopeless += error > terms ? 1 : 0;
  }
  if (hopeless * kFiltersPerHopelessOne > groups * filters) return {};
  return bounds;
}

std::array<Scalar, kWinogradBounds> BoundsOfInputs(
    int64_t size, absl::FunctionRef<Scalar(int64_t, int64_t)> input,
    absl::FunctionRef<Predicate(int axis, int64_t place)> has_results) {
  const int64_t span = size + kWinogradTaps - 1;
  std::vector<Scalar> magnitudes;
  for (int64_t i = 0; i < span * span; ++i) {
    magnitudes.push_back(
        Scalar::Apply(ScalarOp::kAbs, {input(i / span, i % span)}));
  }
  const Scalar zero = LiteralLike(magnitudes.front(), 0);
  std::vector<Scalar> blocks;
  for (int64_t down = 0; down < size; down += 2) {
    for (int64_t across = 0; across < size; across += 2) {
      const Scalar* corner = &magnitudes[(down + 1) * span + across + 1];
      const Scalar sum =
          (corner[0] + corner[1]) + (corner[span] + corner[span + 1]);
      const Predicate counts = has_results(0, down) && has_results(1, across);
      blocks.push_back(
          blocks.empty() || counts.always()
              ? sum
              : Select(Scalar::Holds(counts), sum, blocks.front()));
    }
  }
  const Scalar largest = Extreme(ScalarOp::kMax, magnitudes);
  const Scalar smallest = Extreme(ScalarOp::kMin, blocks);
  return {Select(Scalar::Apply(ScalarOp::kEq, {largest, zero}), zero,
                 largest * largest + LiteralLike(zero, kLeastOfInputs)),
          smallest * smallest};
}

}  // namespace polyloom
