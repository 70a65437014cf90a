// Interpolation at points that are data.

#include <cstdint>
#include <string>

#include "absl/strings/escaping.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/definitions.h"
#include "sdfg/ops/interpolation.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

struct Options {
  Interpolation mode;
  std::string padding;
  bool align_corners;
};

// NaN goes to `low`.
Tensor Clamp(const Tensor& x, const Tensor& low, const Tensor& high) {
  return Where(low < x, Minimum(x, high), low);
}

// The position that stands in for one beyond the ends of an axis of `size`.
Tensor Padded(Tensor position, const Tensor& size, const Options& options) {
  if (options.padding == "zeros") return position;
  if (options.padding == "reflection") {
    const double low = options.align_corners ? 0 : -0.5;
    const Tensor period = (options.align_corners ? size - 1.0 : size) * 2.0;
    const Tensor phase =
        Elementwise(ScalarOp::kRem,
                    {Elementwise(ScalarOp::kAbs, {position - low}), period});
    position = Minimum(phase, period - phase) + low;
  }
  return Clamp(position, ScalarLike(size, 0), size - 1.0);
}

struct Taps {
  Tensor index;
  Tensor weight;
};

// The elements around each `coordinate`, which runs from -1 to 1 over an axis
// of `size`. `tap` counts them along an axis of its own.
Taps TapsAround(const Tensor& coordinate, const Tensor& size, const Tensor& tap,
                const Options& options) {
  Tensor position = options.align_corners
                        ? (coordinate + 1.0) * ((size - 1.0) / 2.0)
                        : (coordinate + 1.0) * (size / 2.0) - 0.5;
  const bool cubic = options.mode == Interpolation::kCubic;
  if (!cubic) position = Padded(position, size, options);
  const Tensor element =
      options.mode == Interpolation::kNearest
          ? Elementwise(ScalarOp::kRound, {position})
          : Elementwise(ScalarOp::kFloor, {position}) + tap - (cubic ? 1 : 0);
  // What remains outside is read as zero.
  const Tensor index = Clamp(cubic ? Padded(element, size, options) : element,
                             ScalarLike(size, -1), size);
  return {Cast(index, DType::kInt64),
          FilterWeight(options.mode, element - position)};
}

}  // namespace

Tensor GridSample(const Operands& inputs, const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  const Tensor& grid = *inputs[1];
  RETURN_IF_ERROR(RequireFloat(x));
  ASSIGN_OR_RETURN(const Interpolation mode, ReadInterpolation(attributes));
  ASSIGN_OR_RETURN(const auto padding, attributes.Get<std::string>("padding"));
  ASSIGN_OR_RETURN(const auto align_corners,
                   attributes.GetOr<int64_t>("align_corners", 0));
  if (padding != "zeros" && padding != "border" && padding != "reflection") {
    return Invalid("\"", absl::CEscape(padding), "\" is no padding");
  }
  const int rank = x.rank() - 2;
  if (rank < 1 || grid.rank() != x.rank() || grid.dtype() != x.dtype() ||
      grid.shape().back() != rank || grid.shape()[0] != x.shape()[0]) {
    return Invalid("cannot sample a ", Describe(x), " at a ", Describe(grid));
  }

  // Over [n, c, points..., taps...].
  Shape space = {x.shape()[0], 1};
  space.insert(space.end(), grid.shape().begin() + 1, grid.shape().end() - 1);
  space.resize(x.rank() + rank, 1);
  Builder& builder = x.builder();
  const auto iota = [&](const SymInt& count, int axis) {
    return AlongAxis(Iota(builder, {count}, 0), axis, x.rank() + rank);
  };
  Subscripts subscripts = {iota(x.shape()[0], 0), iota(x.shape()[1], 1)};
  Tensor weight = ScalarLike(x, 1);
  const int64_t taps =
      mode == Interpolation::kNearest ? 1 : 2 * static_cast<int>(mode);
  for (int axis = 0; axis < rank; ++axis) {
    const Taps around = TapsAround(
        Reshape(Slice(grid, -1, rank - 1 - axis, rank - axis), space),
        Tensor(builder, {}, Count(x.shape()[2 + axis], x.dtype())),
        Cast(iota(taps, x.rank() + axis), x.dtype()),
        {mode, padding, align_corners != 0});
    // Stored, since all channels share them.
    subscripts.push_back(builder.Materialize(around.index));
    weight = weight * builder.Materialize(around.weight);
  }
  const Axes summed = TrailingAxes(rank);
  return Squeeze(Sum(Gather(x, subscripts) * weight, summed), summed);
}

}  // namespace polyloom::ops
