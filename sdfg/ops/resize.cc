// Resizing, one axis after another. The position of each result in the input
// is a fraction, so subscripts are quasi-affine and only weights are floats.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/definitions.h"
#include "sdfg/ops/interpolation.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

// Of the fraction that stands in for an arbitrary scale.
constexpr int64_t kDenominator = int64_t{1} << 32;
constexpr int64_t kMostUnrolledTaps = 4;

struct Options {
  Interpolation mode;
  bool align_corners;
  bool centered;  // Whether an element stands for the middle of its cell.
  bool antialias;
};

// How far one step in the result goes in the input.
struct Step {
  SymInt numerator;
  SymInt denominator;
};

Step Reduced(const SymInt& numerator, const SymInt& denominator) {
  if (const auto both = StaticShape({numerator, denominator})) {
    const int64_t common = std::gcd(both->front(), both->back());
    return {both->front() / common, both->back() / common};
  }
  // Such as a symbolic size that is doubled.
  const int64_t times =
      Typical(denominator) / std::max<int64_t>(Typical(numerator), 1);
  return numerator * times == denominator ? Step{1, times}
                                          : Step{numerator, denominator};
}

// `scale` is output/input before the size was rounded, or 0.
Step StepOf(const SymInt& input, const SymInt& output, double scale,
            const Options& options) {
  if (options.align_corners) {
    return output == 1 ? Step{0, 1} : Reduced(input - 1, Max(output - 1, 1));
  }
  if (scale == 0) return Reduced(input, output);
  // Scales are mostly short decimals or their inverses.
  for (int64_t steps = 1; steps <= 100; ++steps) {
    const double results = scale * static_cast<double>(steps);
    if (results == std::round(results)) return {steps, std::llround(results)};
  }
  return Reduced(std::llround(kDenominator / scale), kDenominator);
}

// The step as a float of `dtype`, of rank 0.
Tensor Quotient(Builder& builder, const Step& step, DType dtype) {
  const auto number = [&](const SymInt& x) {
    return Count(x, DType::kFloat64);
  };
  return {builder,
          {},
          Cast(number(step.numerator) / number(step.denominator), dtype)};
}

// x[..., index(i), ...] for each position i of the result.
template <typename Index>
Tensor Pick(const Tensor& x, int axis, const SymInt& size, Index index) {
  Shape shape = x.shape();
  shape[axis] = size;
  return x.builder().Compute(shape, [&](Indices indices) {
    indices[axis] = Max(Min(index(indices[axis]), x.shape()[axis] - 1), 0);
    return x(indices);
  });
}

// Whether positions that are computed in float32 round down as fractions do.
bool RoundsExactly(const Step& step, const SymInt& size, bool centered) {
  const auto known = StaticShape({step.numerator, step.denominator});
  if (!known) return false;
  const int64_t numerator = known->front();
  const int64_t denominator = known->back();
  const std::optional<int64_t> count = size.AsConstant();
  if (!count) return numerator == 1 && (denominator & (denominator - 1)) == 0;
  // Past this, a float32 does not hold every half.
  if (*count > int64_t{1} << 23) return false;
  const auto quotient = static_cast<float>(static_cast<double>(numerator) /
                                           static_cast<double>(denominator));
  for (int64_t i = 0; i < *count; ++i) {
    const int64_t halves = (2 * i) + (centered ? 1 : 0);
    const float position = static_cast<float>(halves) / 2 * quotient;
    if (FloorDiv(SymInt(halves) * numerator, 2 * denominator) !=
        static_cast<int64_t>(position)) {
      return false;
    }
  }
  return true;
}

Tensor Nearest(const Tensor& x, int axis, const SymInt& size, const Step& step,
               bool centered) {
  if (RoundsExactly(step, size, centered)) {
    return Pick(x, axis, size, [&](const SymInt& i) {
      return centered
                 ? FloorDiv((2 * i + 1) * step.numerator, 2 * step.denominator)
                 : FloorDiv(i * step.numerator, step.denominator);
    });
  }
  Builder& builder = x.builder();
  const Tensor position =
      (Cast(Iota(builder, {size}, 0), DType::kFloat32) + (centered ? 0.5 : 0)) *
      Quotient(builder, step, DType::kFloat32);
  const Tensor last(builder, {}, Count(x.shape()[axis] - 1, DType::kInt64));
  Shape shape = x.shape();
  shape[axis] = size;
  Subscripts subscripts;
  for (int i = 0; i < x.rank(); ++i)
    subscripts.push_back(Iota(builder, shape, i));
  subscripts[axis] =
      AlongAxis(Minimum(Cast(position, DType::kInt64), last), axis, x.rank());
  return Gather(x, subscripts);
}

Tensor Filtered(const Tensor& x, int axis, const SymInt& size, const Step& step,
                const Options& options) {
  Builder& builder = x.builder();
  const auto& [numerator, denominator] = step;
  const int64_t radius = static_cast<int>(options.mode);
  // Against aliasing, the filter is at least as wide as a step.
  const Step width{
      options.antialias ? Max(numerator, denominator) : denominator,
      denominator};
  const SymInt taps = options.antialias
                          ? CeilDiv(2 * radius * width.numerator, denominator)
                          : 2 * radius;
  const bool clamps =
      options.mode == Interpolation::kLinear && !options.antialias;
  const auto first = [&](const SymInt& i) {
    const SymInt start = i * numerator - radius * width.numerator;
    const SymInt index =
        1 + (options.centered ? FloorDiv(2 * start + numerator - denominator,
                                         2 * denominator)
                              : FloorDiv(start, denominator));
    return clamps ? Max(index, 0) : index;
  };

  // The weights, over [position, tap].
  const Tensor results = Cast(Iota(builder, {size, 1}, 0), x.dtype());
  const Tensor quotient = Quotient(builder, step, x.dtype());
  Tensor position =
      options.centered ? (results + 0.5) * quotient - 0.5 : results * quotient;
  if (clamps) position = Maximum(position, ScalarLike(x, 0));
  const Tensor offset = builder.Compute({size, taps}, [&](const Indices& i) {
    return Count(first(i[0]) + i[1], x.dtype());
  }) - position;
  Tensor weights = FilterWeight(options.mode, offset);
  if (options.antialias) {
    const Tensor wide = FilterWeight(
        options.mode, offset / Quotient(builder, width, x.dtype()), -0.5);
    RETURN_IF_ERROR(wide.status());
    const Tensor inside = builder.Compute({size, taps}, [&](const Indices& i) {
      return Guard(InRange(first(i[0]) + i[1], 0, x.shape()[axis]), wide(i),
                   LiteralLike(x.element(), 0));
    });
    weights = inside / Sum(inside, {1});
  }
  weights = builder.Materialize(weights);
  RETURN_IF_ERROR(weights.status());

  Shape shape = x.shape();
  shape[axis] = size;
  const auto term = [&](Indices indices, const SymInt& tap) {
    const Scalar weight = weights({indices[axis], tap});
    indices[axis] =
        Max(Min(first(indices[axis]) + tap, x.shape()[axis] - 1), 0);
    indices.resize(x.rank());
    return x(indices) * weight;
  };
  if (LessEqual(taps, kMostUnrolledTaps).always() && taps.AsConstant()) {
    return builder.Compute(shape, [&](const Indices& indices) {
      Scalar sum = term(indices, 0);
      for (int64_t tap = 1; taps != tap; ++tap) sum = sum + term(indices, tap);
      return sum;
    });
  }
  shape.push_back(taps);
  const Tensor terms = builder.Compute(shape, [&](const Indices& indices) {
    return term(indices, indices.back());
  });
  return Squeeze(Reduce(Combiner::kAdd, terms, {-1}), {-1});
}

absl::StatusOr<Options> ReadOptions(const Attributes& attributes) {
  ASSIGN_OR_RETURN(const Interpolation mode, ReadInterpolation(attributes));
  ASSIGN_OR_RETURN(const auto align_corners,
                   attributes.GetOr<int64_t>("align_corners", 0));
  ASSIGN_OR_RETURN(const auto centered, attributes.Get<int64_t>("centered"));
  ASSIGN_OR_RETURN(const auto antialias,
                   attributes.GetOr<int64_t>("antialias", 0));
  if (antialias != 0 && mode == Interpolation::kNearest) {
    return Invalid("the nearest element has no filter against aliasing");
  }
  return Options{mode, align_corners != 0, centered != 0, antialias != 0};
}

}  // namespace

Tensor Resize(const Operands& inputs, const Attributes& attributes) {
  Tensor x = *inputs[0];
  ASSIGN_OR_RETURN(const Options options, ReadOptions(attributes));
  ASSIGN_OR_RETURN(const auto sizes, attributes.Get<Shape>("output_size"));
  ASSIGN_OR_RETURN(
      const auto scales,
      attributes.GetOr("scales", std::vector<double>(sizes.size(), 0)));
  const bool nearest = options.mode == Interpolation::kNearest;
  if (!nearest) RETURN_IF_ERROR(RequireFloat(x));
  if (std::ssize(sizes) > x.rank() || scales.size() != sizes.size()) {
    return Invalid("the sizes and scales do not suit a ", Describe(x));
  }
  const int leading = x.rank() - static_cast<int>(sizes.size());
  for (int axis = x.rank() - 1; axis >= leading; --axis) {
    const SymInt& size = sizes[axis - leading];
    const double scale = scales[axis - leading];
    if (Less(0, Min(size, x.shape()[axis])).never() ||
        !(scale == 0 || (scale > 0x1p-16 && scale < 0x1p16))) {
      return Invalid("cannot resize axis ", axis, " of a ", Describe(x));
    }
    const Step step = StepOf(x.shape()[axis], size, scale, options);
    if (size == x.shape()[axis] && step.numerator == step.denominator) continue;
    x = nearest ? Nearest(x, axis, size, step, options.centered)
                : Filtered(x, axis, size, step, options);
    if (!nearest && axis > leading) x = inputs[0]->builder().Materialize(x);
    RETURN_IF_ERROR(x.status());
  }
  return x;
}

}  // namespace polyloom::ops
