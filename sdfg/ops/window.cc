#include "sdfg/ops/window.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/strings/str_join.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/views.h"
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

// A window that may cover some element.
struct Cover {
  SymInt position;
  SymInt tap;
  Predicate exists;
};

// Without dilation, only every stride-th tap can lie on a given element.
SymInt CountCovers(const WindowAxis& axis) {
  return axis.dilation == 1 ? CeilDiv(axis.taps, axis.stride) : axis.taps;
}

Cover CoverOf(const WindowAxis& axis, const SymInt& element,
              const SymInt& number) {
  const SymInt padded = element + axis.before;
  if (axis.dilation == 1) {
    const SymInt tap = Mod(padded, axis.stride) + number * axis.stride;
    return {FloorDiv(padded, axis.stride) - number, tap, Less(tap, axis.taps)};
  }
  const SymInt start = padded - number * axis.dilation;
  return {FloorDiv(start, axis.stride), number,
          LessEqual(Mod(start, axis.stride), 0)};
}

}  // namespace

absl::StatusOr<Window> ReadWindow(const Shape& shape, const Shape& taps,
                                  const Attributes& attributes) {
  const size_t rank = taps.size();
  if (rank < 1 || rank > 3 || rank > shape.size()) {
    return Invalid("a window of ", rank, " axes cannot slide over [",
                   absl::StrJoin(shape, ", "), "]");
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
    WindowAxis axis{.input = shape[shape.size() - rank + i],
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
                     "] does not fit [", absl::StrJoin(shape, ", "), "]");
    }
    window.push_back(axis);
  }
  return window;
}

Tensor Unfold(const Tensor& x, const Window& window, Literal fill) {
  RETURN_IF_ERROR(x.status());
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

Tensor Fold(const Tensor& patches, const Window& window) {
  RETURN_IF_ERROR(patches.status());
  const size_t rank = window.size();
  const size_t leading = patches.rank() - (2 * rank);
  // Over [leading..., spatial..., covers...].
  Shape space = patches.shape();
  for (size_t i = 0; i < rank; ++i) {
    space[leading + i] = window[i].input;
    space[leading + rank + i] = CountCovers(window[i]);
  }
  const Tensor terms = patches.builder().Compute(space, [&](Indices indices) {
    Predicate inside;
    for (size_t i = leading; i < leading + rank; ++i) {
      const auto [position, tap, exists] =
          CoverOf(window[i - leading], indices[i], indices[rank + i]);
      inside = inside && exists && InRange(position, 0, patches.shape()[i]);
      indices[i] = position;
      indices[rank + i] = tap;
    }
    return Guard(inside, patches(indices), LiteralLike(patches.element(), 0));
  });
  const Axes covers = TrailingAxes(std::ssize(window));
  return Squeeze(Reduce(Combiner::kAdd, terms, covers), covers);
}

}  // namespace polyloom::ops
