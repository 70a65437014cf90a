#include "sdfg/ops/window.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/strings/str_join.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

using Ints = std::vector<int64_t>;

// An attribute of `count` numbers, of which `least` is also the default.
absl::StatusOr<Ints> ReadInts(const Attributes& attributes,
                              std::string_view name, size_t count,
                              int64_t least) {
  ASSIGN_OR_RETURN(Ints values, attributes.GetOr(name, Ints(count, least)));
  if (values.size() != count || std::ranges::min(values) < least) {
    return Invalid("attribute \"", name, "\" must be ", count,
                   " numbers of at least ", least, ", not [",
                   absl::StrJoin(values, ", "), "]");
  }
  return values;
}

SymInt CountPositions(const WindowAxis& axis) {
  const SymInt room = axis.input + axis.after - axis.Source(0, axis.taps - 1);
  if (!axis.ceil_mode) return CeilDiv(room, axis.stride);
  return Min(CeilDiv(room - 1, axis.stride) + 1,
             CeilDiv(axis.input + axis.before, axis.stride));
}

}  // namespace

absl::StatusOr<Window> ReadWindow(const Tensor& x, const Shape& taps,
                                  const Attributes& attributes) {
  const size_t rank = taps.size();
  if (rank < 1 || rank > 3 || rank > x.shape().size()) {
    return Invalid("a window of ", rank, " axes cannot slide over a ",
                   Describe(x));
  }
  ASSIGN_OR_RETURN(const Ints stride, ReadInts(attributes, "stride", rank, 1));
  ASSIGN_OR_RETURN(const Ints dilation,
                   ReadInts(attributes, "dilation", rank, 1));
  ASSIGN_OR_RETURN(const Ints padding,
                   ReadInts(attributes, "padding", 2 * rank, 0));
  ASSIGN_OR_RETURN(const int64_t ceil_mode,
                   attributes.GetOr<int64_t>("ceil_mode", 0));
  Window window;
  for (size_t i = 0; i < rank; ++i) {
    WindowAxis axis{.input = x.shape()[x.rank() - rank + i],
                    .taps = taps[i],
                    .stride = stride[i],
                    .dilation = dilation[i],
                    .before = padding[i],
                    .after = padding[rank + i],
                    .ceil_mode = ceil_mode != 0};
    axis.output = CountPositions(axis);
    if (!axis.output.valid() || axis.output.Bounds().max < 1 ||
        axis.taps.Bounds().max < 1) {
      return Invalid("the window [", absl::StrJoin(taps, ", "),
                     "] does not fit a ", Describe(x));
    }
    window.push_back(axis);
  }
  return window;
}

Tensor Unfold(const Tensor& x, const Window& window, Literal fill) {
  const size_t leading = x.rank() - window.size();
  Shape shape = x.shape();
  Shape before(x.rank(), 0);
  Shape after(x.rank(), 0);
  for (size_t i = 0; i < window.size(); ++i) {
    const WindowAxis& axis = window[i];
    shape[leading + i] = axis.output;
    shape.push_back(axis.taps);
    before[leading + i] = axis.before;
    // Only in ceil mode can a tap lie beyond the padding, by less than a step.
    after[leading + i] = axis.after + (axis.ceil_mode ? axis.stride - 1 : 0);
  }
  const Tensor padded = Pad(x, before, after, fill);
  RETURN_IF_ERROR(padded.status());
  return x.builder().Compute(shape, [&](Indices indices) {
    for (size_t i = 0; i < window.size(); ++i) {
      SymInt& index = indices[leading + i];
      index = window[i].Source(index, indices[x.rank() + i]) + window[i].before;
    }
    indices.resize(x.rank());
    return padded(indices);
  });
}

}  // namespace polyloom::ops
