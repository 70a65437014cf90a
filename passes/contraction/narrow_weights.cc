#include "passes/contraction/narrow_weights.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "passes/analysis/integer_range.h"
#include "passes/append.h"
#include "passes/contraction/axis.h"
#include "passes/contraction/group_terms.h"
#include "passes/transforms/staging.h"

namespace polyloom {
namespace {

using enum ScalarOp;

constexpr int64_t kNibble = 4;
// The parts have to save this share of the bytes, or more.
constexpr double kLeastSaving = 0.25;

// A value that is stored, less `offset` if it is a code of few bits.
struct Part {
  Scalar value;
  int64_t bits;
  int64_t offset = 0;
};

struct Parts {
  double bits = 0;
  std::vector<Part> parts;
};

Scalar Int32(int64_t value) {
  return Scalar::Of(Literal::Int(DType::kInt32, value));
}

class WeightsNarrower {
 public:
  WeightsNarrower(Sdfg& sdfg, const Contraction& contraction, int64_t lanes)
      : sdfg_(sdfg),
        contraction_(contraction),
        column_(contraction.column),
        lanes_(lanes) {}

  double Bits(const Scalar& value, int64_t each) const {
    Dimensions used = contraction_.update.dimensions;
    std::erase_if(used,
                  [&](const Dimension& x) { return !UsesAny(value, {x}); });
    return static_cast<double>(TypicalCount(used)) * static_cast<double>(each);
  }

  // The parts of `root` that take the fewest bits. Of equal ones, those that
  // leave the least to compute.
  Parts Smallest(const Scalar& root) const {
    absl::flat_hash_map<const void*, Parts> best;
    for (const Scalar& node : PostOrder(root)) {
      Parts& smallest = best[node.identity()];
      if (ReadsOf(node).empty() || !UsesAny(node, {column_})) continue;
      Parts of_operands;
      for (const Scalar& operand : node.operands()) {
        of_operands.bits += best.at(operand.identity()).bits;
        Append(of_operands.parts, best.at(operand.identity()).parts);
      }
      const Part whole = AsPart(node);
      const double bits = Bits(node, whole.bits);
      smallest = node.op() == kRead || bits <= of_operands.bits
                     ? Parts{bits, {whole}}
                     : std::move(of_operands);
    }
    return best.at(root.identity());
  }

  // Appends the nest that stores `part`, and returns what stands for it.
  Scalar Store(const Part& part, Body& body) {
    const int64_t width = 2 * lanes_;
    const bool is_nibble = part.bits == kNibble;
    Dimensions outer = contraction_.batches;
    Dimensions terms = contraction_.terms;
    for (Dimensions* some : {&outer, &terms}) {
      std::erase_if(
          *some, [&](const Dimension& x) { return !UsesAny(part.value, {x}); });
    }
    const Dimension panel =
        MakeDimension("+panel", CeilDiv(column_.end, width));
    const Dimension place = MakeDimension("+place", is_nibble ? lanes_ : width);
    const Dimensions all = Joined({outer, {panel}, terms, {place}});
    const Memlet stored = AddStage(sdfg_, ReadsOf(part.value).front().container,
                                   "panels", CoordinatesOf(all));
    const auto at = [&](int64_t shift) {
      const SymInt column = panel.iterator * width + place.iterator + shift;
      const Scalar value =
          Substitute(part.value, {{column_.iterator.name, column}});
      const Scalar code =
          is_nibble ? Cast(value, DType::kInt32) - Int32(part.offset) : value;
      return Guard(Less(column, column_.end), code, LiteralLike(code, 0));
    };
    // A byte holds a code for each of two neighbouring vectors.
    const Scalar value =
        is_nibble
            ? Cast(at(0) + at(lanes_) * Int32(1 << kNibble), DType::kUint8)
            : at(0);
    sdfg_[stored.container].dtype = value.dtype();
    body.push_back(
        ToNode(sdfg_, {all, {stored, value}, contraction_.update.location}));

    const SymInt column = column_.iterator;
    const Scalar read = Scalar::Read(
        Substitute(stored, {{panel.iterator.name, FloorDiv(column, width)},
                            {place.iterator.name, Mod(column, place.end)}}),
        value.dtype());
    if (!is_nibble) return read;
    const Scalar shift =
        Cast(Scalar::Index(FloorDiv(Mod(column, width), lanes_) * kNibble),
             DType::kInt32);
    return Scalar::Apply(
               kAnd, {Scalar::Apply(kShr, {Cast(read, DType::kInt32), shift}),
                      Int32((1 << kNibble) - 1)}) +
           Int32(part.offset);
  }

 private:
  Part AsPart(const Scalar& value) const {
    if (IsInteger(value.dtype()) && UsesAny(value, contraction_.terms)) {
      const Interval range = RangeOf(sdfg_, value);
      if (RangeOf(DType::kInt16).Contains(range) &&
          range.max - range.min < 1 << kNibble) {
        return {value, kNibble, range.min};
      }
    }
    return {value, 8 * ByteSize(value.dtype())};
  }

  Sdfg& sdfg_;
  const Contraction& contraction_;
  const Dimension& column_;
  const int64_t lanes_;
};

// `root` with `by` in the place of `part`. It may have a wider type, and the
// same value.
Scalar WithPart(const Scalar& root, const Scalar& part, const Scalar& by) {
  const Scalar same = Cast(by, part.dtype());
  return Rewrite(root, [&](const Scalar& node) {
    if (node == part) return same;
    const bool widens_again = node.op() == kCast &&
                              node.operands()[0] == same &&
                              ByteSize(node.dtype()) >= ByteSize(by.dtype());
    return widens_again ? Cast(by, node.dtype()) : node;
  });
}

// Both halves hold every 8-bit integer.
Scalar WithoutIdleRounding(const Scalar& operand) {
  Scalar inner = operand;
  while (inner.op() == kCast && IsFloat(inner.dtype())) {
    inner = Scalar(inner.operands()[0]);
  }
  return ByteSize(inner.dtype()) == 1 ? Cast(inner, operand.dtype()) : operand;
}

}  // namespace

Body KeepWeightsNarrow(Sdfg& sdfg, Contraction& contraction,
                       const ScheduleOptions& options) {
  Nest& update = contraction.update;
  const std::optional<Dot> dot = DotFor(update, options);
  if (!contraction.is_product || !update.guard.always() ||
      !contraction.column.end.AsConstant() || (dot && IsInteger(dot->sum))) {
    return {};
  }
  const DType dtype = update.tasklet.value.dtype();
  WeightsNarrower narrower(sdfg, contraction, options.target.Lanes(dtype));
  Body body;
  for (const Scalar& operand : contraction.FindOperands().of_column) {
    if (!IsConstant(sdfg, operand) || !contraction.CanPack(operand)) continue;
    const Parts smallest = narrower.Smallest(operand);
    const int64_t bits = 8 * ByteSize(dot ? dot->a : operand.dtype());
    if (smallest.bits > (1 - kLeastSaving) * narrower.Bits(operand, bits)) {
      continue;
    }
    Scalar narrow = dot ? operand : WithoutIdleRounding(operand);
    for (const Part& part : smallest.parts) {
      if (std::ranges::count(PostOrder(narrow), part.value) == 0) continue;
      narrow = WithPart(narrow, part.value, narrower.Store(part, body));
    }
    update.tasklet.value = Replaced(update.tasklet.value, operand, narrow);
    contraction.has_panels = true;
  }
  return body;
}

}  // namespace polyloom
