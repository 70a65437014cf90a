#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/strings/str_join.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/definitions.h"
#include "sdfg/ops/operands.h"
#include "sdfg/ops/window.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

absl::StatusOr<Window> ReadPoolWindow(const Tensor& x,
                                      const Attributes& attributes) {
  ASSIGN_OR_RETURN(const auto taps,
                   attributes.Get<std::vector<int64_t>>("window"));
  return ReadWindow(x, {taps.begin(), taps.end()}, attributes);
}

// How many taps at `position` lie in the input, or also in its padding.
SymInt CountTaps(const WindowAxis& axis, const SymInt& position,
                 bool with_padding) {
  if (with_padding && !axis.ceil_mode) return axis.taps;
  const auto taps_below = [&](const SymInt& limit) {
    return CeilDiv(limit - axis.Source(position, 0), axis.dilation);
  };
  if (with_padding) return Min(axis.taps, taps_below(axis.input + axis.after));
  return Max(Min(axis.taps, taps_below(axis.input)) - Max(0, taps_below(0)), 0);
}

// The part of an axis that one output of an adaptive pool averages.
struct Bin {
  SymInt begin;
  SymInt size;
};

Bin BinAt(const SymInt& position, const SymInt& input, int64_t output) {
  const SymInt begin = FloorDiv(position * input, output);
  return {begin, CeilDiv((position + 1) * input, output) - begin};
}

}  // namespace

Tensor MaxPool(const Operands& inputs, const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  ASSIGN_OR_RETURN(const Window window, ReadPoolWindow(x, attributes));
  const Tensor patches = Unfold(x, window, Identity(Combiner::kMax, x.dtype()));
  const Axes taps = TrailingAxes(std::ssize(window));
  return Squeeze(Reduce(Combiner::kMax, patches, taps), taps);
}

Tensor AvgPool(const Operands& inputs, const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  RETURN_IF_ERROR(RequireFloat(x));
  ASSIGN_OR_RETURN(const Window window, ReadPoolWindow(x, attributes));
  ASSIGN_OR_RETURN(const int64_t with_padding,
                   attributes.GetOr<int64_t>("count_include_pad", 0));
  const Axes taps = TrailingAxes(std::ssize(window));
  const Tensor sum =
      Squeeze(Sum(Unfold(x, window, Literal::Int(x.dtype(), 0)), taps), taps);
  RETURN_IF_ERROR(sum.status());
  if (attributes.Has("divisor")) {
    ASSIGN_OR_RETURN(const auto divisor, attributes.Get<int64_t>("divisor"));
    if (divisor == 0) return Invalid("the divisor cannot be 0");
    return sum / static_cast<double>(divisor);
  }
  return sum / x.builder().Compute(sum.shape(), [&](const Indices& indices) {
    SymInt count = 1;
    auto position = indices.end() - std::ssize(window);
    for (const WindowAxis& axis : window) {
      count = count * CountTaps(axis, *position++, with_padding != 0);
    }
    return Count(count, x.dtype());
  });
}

Tensor AdaptiveAvgPool(const Operands& inputs, const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  RETURN_IF_ERROR(RequireFloat(x));
  ASSIGN_OR_RETURN(const auto outputs,
                   attributes.Get<std::vector<int64_t>>("output_size"));
  if (outputs.empty() || outputs.size() > x.shape().size() ||
      std::ranges::min(outputs) < 1) {
    return Invalid("cannot pool a ", Describe(x), " to [",
                   absl::StrJoin(outputs, ", "), "]");
  }
  const size_t leading = x.rank() - outputs.size();
  const auto bin = [&](const Indices& indices, size_t i) {
    return BinAt(indices[leading + i], x.shape()[leading + i], outputs[i]);
  };

  // Over [leading..., positions..., taps...], with taps for the largest bin.
  Shape space = x.shape();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const SymInt& size = x.shape()[leading + i];
    space[leading + i] = outputs[i];
    space.push_back(CeilDiv(size, outputs[i]) +
                    (Mod(size, outputs[i]) == 0 ? 0 : 1));
  }
  const Tensor terms = x.builder().Compute(space, [&](const Indices& indices) {
    Indices source(indices.begin(), indices.begin() + x.rank());
    Predicate inside;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const auto [begin, size] = bin(indices, i);
      const SymInt& tap = indices[x.rank() + i];
      source[leading + i] = begin + tap;
      if (size != space[x.rank() + i]) inside = inside && Less(tap, size);
    }
    return Guard(inside, x(source), LiteralLike(x.element(), 0));
  });
  const Axes taps = TrailingAxes(std::ssize(outputs));
  const Tensor sum = Squeeze(Sum(terms, taps), taps);
  RETURN_IF_ERROR(sum.status());
  return sum / x.builder().Compute(sum.shape(), [&](const Indices& indices) {
    SymInt count = 1;
    for (size_t i = 0; i < outputs.size(); ++i) {
      count = count * bin(indices, i).size;
    }
    return Count(count, x.dtype());
  });
}

}  // namespace polyloom::ops
