#include "sdfg/builder/views.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "sdfg/builder/builder.h"
#include "sdfg/support/limits.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

constexpr int64_t kLargestStart = int64_t{1} << 31;

std::string Describe(const Tensor& x) {
  return TypeString(x.dtype(), x.shape());
}

// The position that a slice's `bound` means, between `low` and `high`.
absl::StatusOr<SymInt> ResolveBound(const SymInt& bound, const SymInt& size,
                                    const SymInt& low, const SymInt& high) {
  const Interval range = bound.Bounds();
  if (range.min < 0 && range.max >= 0) {
    return Unsupported("the sign of the slice bound ", bound, " is unknown");
  }
  if (range.min == Interval::kNoMax) return high;
  if (range.max <= -Interval::kNoMax) return low;
  return range.min >= 0 ? Min(bound, high) : Max(bound + size, low);
}

absl::Status InferMissingSize(Shape& shape, const SymInt& count) {
  const auto missing = std::ranges::find(shape, SymInt(-1));
  if (missing == shape.end()) return absl::OkStatus();
  *missing = 1;
  if (std::ranges::find(shape, SymInt(-1)) != shape.end() ||
      Product(shape) == 0) {
    return Invalid("the size -1 of a reshape is ambiguous");
  }
  *missing = FloorDiv(count, Product(shape));
  return absl::OkStatus();
}

// The indices into `from` of the element at `indices` in `to`. Runs of axes
// that hold equally many elements are mapped on their own, so that axes which
// the reshape leaves alone keep plain subscripts, also with symbolic sizes.
Indices ReshapedIndices(const Indices& indices, const Shape& to,
                        const Shape& from) {
  Indices result(from.size(), 0);
  size_t to_begin = 0;
  size_t from_begin = 0;
  const auto count = [](const Shape& shape, size_t begin, size_t end) {
    return Product(absl::MakeSpan(shape).subspan(begin, end - begin));
  };
  for (size_t from_end = 1; from_end <= from.size(); ++from_end) {
    const SymInt wanted = count(from, from_begin, from_end);
    size_t to_end = to_begin;
    while (to_end <= to.size() && count(to, to_begin, to_end) != wanted) {
      ++to_end;
    }
    if (to_end > to.size()) {
      if (from_end < from.size()) continue;
      to_end = to.size();
    }
    SymInt flat;
    for (size_t axis = to_begin; axis < to_end; ++axis) {
      flat = flat * to[axis] + indices[axis];
    }
    for (size_t axis = from_end - 1; axis > from_begin; --axis) {
      result[axis] = Mod(flat, from[axis]);
      flat = FloorDiv(flat, from[axis]);
    }
    result[from_begin] = flat;
    to_begin = to_end;
    from_begin = from_end;
  }
  return result;
}

// Each element of a selection costs as much as there are parts. This many still
// join any list of sizes or paddings, which has to stay a formula.
constexpr size_t kMostSelectedParts = kMostAxes;

Tensor StoreEach(const std::vector<Tensor>& parts, int axis,
                 const Shape& shape) {
  Builder& builder = parts.front().builder();
  Tensor whole = builder.Temporary(parts.front().dtype(), shape);
  RETURN_IF_ERROR(whole.status());
  SymInt start;
  for (const Tensor& part : parts) {
    const Tensor place = builder.Compute(part.shape(), [&](Indices indices) {
      indices[axis] = indices[axis] + start;
      return whole(indices);
    });
    RETURN_IF_ERROR(builder.Assign(place, part));
    start = start + part.shape()[axis];
  }
  return whole;
}

}  // namespace

absl::StatusOr<int> ResolveAxis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    return Invalid("a tensor of rank ", rank, " has no axis ", axis);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

absl::StatusOr<std::vector<int>> ResolveAxes(const Axes& axes, int rank) {
  std::vector<int> resolved;
  for (const int64_t given : axes) {
    ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, rank));
    if (std::ranges::find(resolved, axis) != resolved.end()) {
      return Invalid("axis ", axis, " is named twice");
    }
    resolved.push_back(axis);
  }
  return resolved;
}

Tensor Slice(const Tensor& x, int64_t axis, const std::optional<SymInt>& begin,
             const std::optional<SymInt>& end, int64_t step) {
  RETURN_IF_ERROR(x.status());
  ASSIGN_OR_RETURN(const int sliced, ResolveAxis(axis, x.rank()));
  if (step == 0) return Invalid("the step of a slice cannot be 0");
  const SymInt& size = x.shape()[sliced];
  const bool forward = step > 0;
  const SymInt low = forward ? 0 : -1;
  const SymInt high = size + low;
  SymInt first = forward ? low : high;
  SymInt stop = forward ? high : low;
  if (begin) {
    ASSIGN_OR_RETURN(first, ResolveBound(*begin, size, low, high));
  }
  if (end) {
    ASSIGN_OR_RETURN(stop, ResolveBound(*end, size, low, high));
  }
  // A start beyond the end leaves nothing anyway. Without its clamp, x[1:] and
  // x[:-1] have one formula for their size.
  if (forward && begin && begin->Bounds().min >= 0 &&
      begin->Bounds().max <= kLargestStart)
    first = *begin;
  Shape shape = x.shape();
  shape[sliced] = Max(FloorDiv(stop - first - (forward ? 1 : -1), step) + 1, 0);
  return x.builder().Compute(shape, [&](Indices indices) {
    indices[sliced] = first + indices[sliced] * step;
    return x(indices);
  });
}

Tensor Permute(const Tensor& x, const Axes& order) {
  RETURN_IF_ERROR(x.status());
  ASSIGN_OR_RETURN(const std::vector<int> axes, ResolveAxes(order, x.rank()));
  if (std::ssize(axes) != x.rank()) {
    return Invalid("[", absl::StrJoin(order, ", "),
                   "] is no order of the axes of a ", Describe(x));
  }
  Shape shape;
  for (const int axis : axes) shape.push_back(x.shape()[axis]);
  return x.builder().Compute(shape, [&](const Indices& indices) {
    Indices source(indices.size());
    for (size_t i = 0; i < axes.size(); ++i) source[axes[i]] = indices[i];
    return x(source);
  });
}

Tensor Transpose(const Tensor& x, int64_t a, int64_t b) {
  RETURN_IF_ERROR(x.status());
  ASSIGN_OR_RETURN(const int first, ResolveAxis(a, x.rank()));
  ASSIGN_OR_RETURN(const int second, ResolveAxis(b, x.rank()));
  Axes order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[first], order[second]);
  return Permute(x, order);
}

Tensor Reshape(const Tensor& x, Shape shape) {
  RETURN_IF_ERROR(x.status());
  RETURN_IF_ERROR(CheckRank(shape.size()));
  const SymInt count = Product(x.shape());
  RETURN_IF_ERROR(CheckDimension(count));
  const Shape requested = shape;
  RETURN_IF_ERROR(InferMissingSize(shape, count));
  const SymInt new_count = Product(shape);
  // A size such as 4*(n // 4) equals n when n is known to divide.
  const auto divides_evenly = [&] {
    Shape given = requested;
    return std::erase(given, SymInt(-1)) == 1 &&
           Mod(count, Product(given)) == 0;
  };
  if (new_count != count && !divides_evenly()) {
    return Invalid("cannot reshape a ", Describe(x), " to [",
                   absl::StrJoin(requested, ", "), "]");
  }
  return x.builder().Compute(shape, [&](const Indices& indices) {
    if (count == 0) return x(Indices(x.rank(), 0));
    return x(ReshapedIndices(indices, shape, x.shape()));
  });
}

Tensor Squeeze(const Tensor& x, const Axes& axes) {
  RETURN_IF_ERROR(x.status());
  ASSIGN_OR_RETURN(const std::vector<int> dropped, ResolveAxes(axes, x.rank()));
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::find(dropped, axis) == dropped.end()) {
      shape.push_back(x.shape()[axis]);
    } else if (x.shape()[axis] != 1) {
      return Invalid("cannot squeeze axis ", axis, " of a ", Describe(x));
    }
  }
  return Reshape(x, shape);
}

Tensor Unsqueeze(const Tensor& x, int64_t axis) {
  RETURN_IF_ERROR(x.status());
  ASSIGN_OR_RETURN(const int inserted, ResolveAxis(axis, x.rank() + 1));
  Shape shape = x.shape();
  shape.insert(shape.begin() + inserted, 1);
  return Reshape(x, shape);
}

Tensor Expand(const Tensor& x, const Shape& shape) {
  RETURN_IF_ERROR(x.status());
  const auto fits = [](const SymInt& from, const SymInt& to) {
    return from == to || from == 1;
  };
  if (std::ssize(shape) < x.rank() ||
      !std::equal(x.shape().rbegin(), x.shape().rend(), shape.rbegin(), fits)) {
    return Invalid("cannot expand a ", Describe(x), " to [",
                   absl::StrJoin(shape, ", "), "]");
  }
  return x.builder().Compute(shape, [&](const Indices& indices) {
    Indices source(indices.end() - x.rank(), indices.end());
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (x.shape()[axis] == 1) source[axis] = 0;
    }
    return x(source);
  });
}

Tensor Pad(const Tensor& x, const Shape& before, const Shape& after,
           Literal fill) {
  RETURN_IF_ERROR(x.status());
  if (std::ssize(before) != x.rank() || std::ssize(after) != x.rank() ||
      fill.dtype() != x.dtype()) {
    return Invalid("padding a ", Describe(x),
                   " takes two amounts an axis, and a fill of its type");
  }
  Shape shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    shape[axis] = before[axis] + shape[axis] + after[axis];
  }
  return x.builder().Compute(shape, [&](Indices indices) {
    Predicate inside;
    for (int axis = 0; axis < x.rank(); ++axis) {
      indices[axis] = indices[axis] - before[axis];
      inside = inside && LessEqual(0, indices[axis]);
      if (after[axis].Bounds().max > 0) {
        inside = inside && Less(indices[axis], x.shape()[axis]);
      }
    }
    return Guard(inside, x(indices), Scalar::Of(fill));
  });
}

Tensor Concatenate(const std::vector<Tensor>& parts, int64_t axis) {
  if (parts.empty()) return Invalid("there is nothing to concatenate");
  for (const Tensor& part : parts) RETURN_IF_ERROR(part.status());
  const Tensor& first = parts.front();
  ASSIGN_OR_RETURN(const int joined, ResolveAxis(axis, first.rank()));
  Shape shape = first.shape();
  SymInt length;
  for (const Tensor& part : parts) {
    if (part.rank() == first.rank()) shape[joined] = part.shape()[joined];
    if (part.dtype() != first.dtype() || part.shape() != shape) {
      return Invalid("cannot concatenate a ", Describe(first), " and a ",
                     Describe(part), " along axis ", joined);
    }
    length = length + shape[joined];
  }
  shape[joined] = length;
  if (parts.size() > kMostSelectedParts) return StoreEach(parts, joined, shape);
  return first.builder().Compute(shape, [&](Indices indices) {
    Scalar element = LiteralLike(first.element(), 0);
    for (const Tensor& part : parts) {
      const SymInt& size = part.shape()[joined];
      if (size == 0) continue;
      element =
          Guard(InRange(indices[joined], 0, size), part(indices), element);
      indices[joined] = indices[joined] - size;
    }
    return element;
  });
}

}  // namespace polyloom
