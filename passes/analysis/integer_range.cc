#include "passes/analysis/integer_range.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace polyloom {
namespace {

Interval Hull(Interval a, Interval b) {
  return {std::min(a.min, b.min), std::max(a.max, b.max)};
}

Interval RangeOfElements(const Array& array) {
  return Dispatch(array.dtype(), [&]<typename T>(T) {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, uint64_t>) {
      if (array.size() > 0) {
        T least = array.elements<T>().front();
        T most = least;
        for (const T element : array.elements<T>()) {
          least = std::min(least, element);
          most = std::max(most, element);
        }
        return Interval{int64_t{least}, int64_t{most}};
      }
    }
    return Interval();
  });
}

using ConstantRanges = absl::flat_hash_map<ContainerId, Interval>;

// As if no value wrapped around.
Interval RangeOfNode(const Sdfg& sdfg, const Scalar& node,
                     const std::vector<Interval>& operands,
                     ConstantRanges& constants) {
  using enum ScalarOp;
  switch (node.op()) {
    case kLiteral:
      return {node.literal().AsInt(), node.literal().AsInt()};
    case kIndex:
      return node.index().Bounds();
    case kRead: {
      const Memlet& read = node.memlet();
      if (sdfg[read.container].role != Role::kConstant) return {};
      if (!constants.contains(read.container)) {
        constants[read.container] =
            RangeOfElements(sdfg.ArrayOf(read.container));
      }
      const Interval all = constants.at(read.container);
      return read.predicate.always() ? all : Hull(all, {0, 0});
    }
    case kCast:
      return operands[0];
    case kAdd:
      return operands[0] + operands[1];
    case kSub:
      return operands[0] + operands[1] * Interval{-1, -1};
    case kAnd:
      for (const Interval mask : {operands[1], operands[0]}) {
        if (mask.min >= 0) return {0, mask.max};
      }
      return {};
    case kXor:
      if (operands[0].min < 0 || operands[1].min < 0) return {};
      return {0, static_cast<int64_t>(
                     std::bit_ceil(static_cast<uint64_t>(std::max(
                                       operands[0].max, operands[1].max)) +
                                   1) -
                     1)};
    case kShr:
      if (!Interval{0, 8 * ByteSize(node.dtype()) - 2}.Contains(operands[1])) {
        return {};
      }
      return FloorDiv(operands[0], {int64_t{1} << operands[1].min,
                                    int64_t{1} << operands[1].max});
    case kSelect:
      return Hull(operands[1], operands[2]);
    default:
      return {};
  }
}

}  // namespace

Interval RangeOf(DType dtype) {
  if (!IsInteger(dtype) || ByteSize(dtype) == 8) return {};
  return {Identity(Combiner::kMax, dtype).AsInt(),
          Identity(Combiner::kMin, dtype).AsInt()};
}

Interval RangeOf(const Sdfg& sdfg, const Scalar& value) {
  return RangeOfAll(sdfg, {value});
}

Interval RangeOfAll(const Sdfg& sdfg, absl::Span<const Scalar> values) {
  absl::flat_hash_map<const void*, Interval> ranges;
  ConstantRanges constants;
  std::optional<Interval> all;
  for (const Scalar& value : values) {
    for (const Scalar& node : PostOrder(value)) {
      std::vector<Interval> operands;
      for (const Scalar& operand : node.operands()) {
        operands.push_back(ranges.at(operand.identity()));
      }
      const DType dtype = node.dtype();
      const Interval exact = IsInteger(dtype) && dtype != DType::kUint64
                                 ? RangeOfNode(sdfg, node, operands, constants)
                                 : Interval();
      ranges[node.identity()] =
          exact.bounded() && RangeOf(dtype).Contains(exact) ? exact
                                                            : RangeOf(dtype);
    }
    const Interval range = ranges.at(value.identity());
    all = Hull(all.value_or(range), range);
  }
  return all.value_or(Interval());
}

}  // namespace polyloom
