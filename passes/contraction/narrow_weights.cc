#include "passes/contraction/narrow_weights.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "passes/analysis/access_pattern.h"
#include "passes/analysis/integer_range.h"
#include "passes/append.h"
#include "passes/contraction/axis.h"
#include "passes/contraction/code_factors.h"
#include "passes/contraction/group_terms.h"
#include "passes/transforms/staging.h"
#include "sdfg/words.h"

namespace polyloom {
namespace {

using enum ScalarOp;

constexpr int64_t kNibble = 4;
// The parts have to save this share of the bytes, or more.
constexpr double kLeastSaving = 0.25;
constexpr Interval kExactInHalves = {-256, 256};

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
        for (const Part& part : best.at(operand.identity()).parts) {
          if (std::ranges::count(of_operands.parts, part.value, &Part::value) ==
              0) {
            of_operands.parts.push_back(part);
            of_operands.bits += Bits(part.value, part.bits);
          }
        }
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

  // The same for all `parts` of `formula`.
  Scalar Stored(Scalar formula, const Parts& parts, Body& body) {
    for (const Part& part : parts.parts) {
      if (std::ranges::count(PostOrder(formula), part.value) == 0) continue;
      formula = WithPart(formula, part.value, Store(part, body));
    }
    return formula;
  }

 private:
  Part AsPart(const Scalar& value) const {
    if (IsInteger(value.dtype()) && UsesAny(value, contraction_.terms)) {
      const Interval range = RangeOf(sdfg_, value);
      if (RangeOf(DType::kInt16).Contains(range) &&
          range.max - range.min < 1 << kNibble) {
        // The usual offsets leave the least to compute.
        for (const int64_t offset : {int64_t{0}, int64_t{-8}, range.min}) {
          if (Interval{offset, offset + 15}.Contains(range)) {
            return {value, kNibble, offset};
          }
        }
      }
    }
    return {value, 8 * ByteSize(value.dtype())};
  }

  Sdfg& sdfg_;
  const Contraction& contraction_;
  const Dimension& column_;
  const int64_t lanes_;
};

// The values of a float that is a small whole number.
std::optional<Interval> WholeValues(const Sdfg& sdfg, const Scalar& value) {
  std::optional<Interval> range;
  const auto parts = value.operands();
  if (IsInteger(value.dtype())) {
    range = RangeOf(sdfg, value);
  } else if (value.op() == kLiteral) {
    const double number = value.literal().AsDouble();
    if (number == std::round(number) && std::abs(number) <= 256) {
      range = {static_cast<int64_t>(number), static_cast<int64_t>(number)};
    }
  } else if (value.op() == kCast) {
    range = WholeValues(sdfg, parts[0]);
  } else if (value.op() == kSub && parts[0].op() == kCast &&
             parts[1].op() == kCast) {
    const auto a = WholeValues(sdfg, parts[0]);
    const auto b = WholeValues(sdfg, parts[1]);
    if (a && b) range = *a + *b * Interval{-1, -1};
  }
  return range && kExactInHalves.Contains(*range) ? range : std::nullopt;
}

// Makes (code - zero) * scale one multiply-add on the stored bits, if the
// product of the zero and the scale is exact, so that the result is the same.
Scalar AsMultiplyAdd(const Sdfg& sdfg, const Scalar& node) {
  if (node.op() != kMul || node.dtype() != DType::kFloat32) return node;
  const Scalar& steps = node.operands()[0];
  const Scalar& scale = node.operands()[1];
  const Scalar& code = steps.op() == kSub ? steps.operands()[0] : steps;
  if (code.op() != kCast || code.operands()[0].op() != kAdd) return node;
  const auto sum = code.operands()[0].operands();
  if (sum[0].op() != kAnd || sum[1].op() != kLiteral) return node;

  const Scalar zero =
      steps.op() == kSub ? steps.operands()[1] : LiteralLike(node, 0);
  const std::optional<Interval> zeros = WholeValues(sdfg, zero);
  if (!zeros) return node;
  const int64_t offset = sum[1].literal().AsInt();
  const bool is_power_of_two =
      zeros->min == zeros->max &&
      std::popcount(static_cast<uint64_t>(std::abs(zeros->min - offset))) <= 1;
  if (!is_power_of_two && !HalfBehind(scale)) return node;
  // The cast keeps that product apart from the multiply-add.
  const Scalar base = Scalar::Apply(
      kCast, {(LiteralLike(node, static_cast<double>(offset)) - zero) * scale},
      node.dtype());
  return Cast(sum[0], node.dtype()) * scale + base;
}

// The bytes of a word, before any flip.
std::vector<Scalar> CodesOf(const Scalar& word) {
  if (word.op() != kJoin) return {BeforeFlip(word).value_or(word)};
  std::vector<Scalar> codes = CodesOf(word.operands()[0]);
  Append(codes, CodesOf(word.operands()[1]));
  return codes;
}

// Stores two words of codes as one, if each code takes four bits. Returns what
// stands for them.
std::optional<std::pair<Scalar, Scalar>> StoreInOne(const Scalar& low,
                                                    const Scalar& high,
                                                    Interval range,
                                                    WeightsNarrower& narrower,
                                                    Body& body) {
  constexpr int64_t kMost = (1 << kNibble) - 1;
  constexpr int64_t kEachByte = 0x01010101;
  const std::vector<Scalar> lows = CodesOf(low);
  const std::vector<Scalar> highs = CodesOf(high);
  if (range.max - range.min > kMost) return std::nullopt;
  const int64_t offset = Interval{0, kMost}.Contains(range) ? 0 : range.min;
  std::vector<Scalar> bytes;
  for (size_t i = 0; i < lows.size(); ++i) {
    const auto bits = [&](const Scalar& code) {
      return Cast(code, DType::kInt32) - Int32(offset);
    };
    bytes.push_back(
        Cast(bits(lows[i]) + bits(highs[i]) * Int32(kMost + 1), DType::kUint8));
  }
  const Scalar both = narrower.Store({WordOf(bytes), 32}, body);
  const auto each = [&](int64_t byte) {
    return Scalar::Of(Literal::Int(both.dtype(), byte * kEachByte));
  };
  // As unsigned bytes the codes keep their order, so no sum carries.
  const int64_t least = offset + (IsSigned(lows[0].dtype()) ? 128 : 0);
  const bool is_signed = IsSigned(low.operands()[0].operands()[0].dtype());
  const auto restored = [&](const Scalar& bits) {
    Scalar word = Scalar::Apply(kAnd, {bits, each(kMost)});
    if (least != 0) word = word + each(least);
    return is_signed ? Scalar::Apply(kXor, {word, each(128)}) : word;
  };
  return std::pair(
      restored(both),
      restored(Scalar::Apply(kShr, {both, LiteralLike(both, kNibble)})));
}

// All operands of a term that is a group of codes go into panels.
Body StoreGroups(Sdfg& sdfg, Contraction& contraction,
                 WeightsNarrower& narrower) {
  Body body;
  Scalar& term = contraction.update.tasklet.value;
  std::vector<Scalar> operands = contraction.FindOperands().of_column;
  if (!std::ranges::all_of(
          operands, [&](const Scalar& x) { return IsConstant(sdfg, x); })) {
    return body;
  }
  std::vector<Scalar> words;
  std::vector<Scalar> codes;
  for (const Scalar& operand : operands) {
    if (operand.op() != kJoin) continue;
    words.push_back(operand);
    Append(codes, CodesOf(operand));
  }
  const Interval range = RangeOfAll(sdfg, codes);
  for (size_t i = 0; i + 1 < words.size(); i += 2) {
    const auto pair = StoreInOne(words[i], words[i + 1], range, narrower, body);
    if (!pair) break;
    term = Replaced(Replaced(term, words[i], pair->first), words[i + 1],
                    pair->second);
    std::erase(operands, words[i]);
    std::erase(operands, words[i + 1]);
  }
  for (const Scalar& operand : operands) {
    const Parts smallest = operand.op() == kJoin
                               ? Parts{.parts = {{operand, 32}}}
                               : narrower.Smallest(operand);
    term = Replaced(term, operand, narrower.Stored(operand, smallest, body));
  }
  contraction.has_panels = true;
  return body;
}

// Rows of halves that no dot product takes are widened once, and not again for
// each panel.
void WidenRows(Sdfg& sdfg, Contraction& contraction, Body& body) {
  Nest& update = contraction.update;
  for (const Scalar& operand : contraction.FindOperands().of_row) {
    const std::optional<Scalar> half = HalfBehind(operand);
    // The windows of a convolution are many times the size of their image.
    if (!half || half->op() != kRead ||
        ElementsTouched(update, half->memlet()) >
            Typical(Product(sdfg[half->memlet().container].shape))) {
      continue;
    }
    Dimensions used =
        Joined({contraction.batches, contraction.rows, contraction.terms});
    std::erase_if(used,
                  [&](const Dimension& x) { return !Uses(half->memlet(), x); });
    const Memlet wide =
        AddStage(sdfg, half->memlet().container, "wide", CoordinatesOf(used));
    sdfg[wide.container].dtype = operand.dtype();
    body.push_back(ToNode(sdfg, {used, {wide, operand}, update.location}));
    update.tasklet.value = Replaced(update.tasklet.value, operand,
                                    Scalar::Read(wide, operand.dtype()));
  }
}

}  // namespace

bool IsExactInHalves(const Sdfg& sdfg, const Scalar& value) {
  return WholeValues(sdfg, value).has_value();
}

Scalar WithoutIdleRounding(const Sdfg& sdfg, const Scalar& value) {
  return Rewrite(value, [&](const Scalar& node) {
    const std::optional<Scalar> half = HalfBehind(node);
    return half && half->op() == kCast && WholeValues(sdfg, *half)
               ? half->operands()[0]
               : node;
  });
}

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
  if (AddsDots(update.tasklet.value))
    return StoreGroups(sdfg, contraction, narrower);
  Body body;
  for (const Scalar& operand : contraction.FindOperands().of_column) {
    if (!IsConstant(sdfg, operand) || !contraction.CanPack(operand)) continue;
    // A dot product needs its halves.
    const std::optional<Scalar> half = HalfBehind(operand);
    const Scalar formula = dot && half
                               ? Cast(WithoutIdleRounding(sdfg, *half), dtype)
                               : WithoutIdleRounding(sdfg, operand);
    const Parts smallest = narrower.Smallest(formula);
    const int64_t bits = 8 * ByteSize(dot ? dot->a : operand.dtype());
    if (smallest.bits > (1 - kLeastSaving) * narrower.Bits(operand, bits)) {
      continue;
    }
    const Scalar narrow =
        Rewrite(narrower.Stored(formula, smallest, body),
                [&](const Scalar& x) { return AsMultiplyAdd(sdfg, x); });
    update.tasklet.value = Replaced(update.tasklet.value, operand, narrow);
    contraction.has_panels = true;
  }
  if (contraction.has_panels && !dot) WidenRows(sdfg, contraction, body);
  return body;
}

}  // namespace polyloom
