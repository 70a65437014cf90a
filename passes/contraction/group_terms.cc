#include "passes/contraction/group_terms.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "passes/contraction/tiling.h"
#include "passes/polyhedral/plan_parts.h"
#include "sdfg/words.h"

namespace polyloom {
namespace {

using enum ScalarOp;

constexpr int64_t kTopBit = 0x80;
constexpr int64_t kTopBits = 0x80808080;

Scalar Xor(const Scalar& value, int64_t bits) {
  return Scalar::Apply(kXor,
                       {value, Scalar::Of(Literal::Int(value.dtype(), bits))});
}

// The factors of `term` before they are widened, in the order of `dot`.
std::optional<std::pair<Scalar, Scalar>> NarrowFactors(const Scalar& term,
                                                       const Dot& dot) {
  if (term.op() != kMul || term.dtype() != dot.sum ||
      std::ranges::count(term.operands(), kCast, &Scalar::op) != 2) {
    return std::nullopt;
  }
  Scalar a = term.operands()[0].operands()[0];
  Scalar b = term.operands()[1].operands()[0];
  if (a.dtype() != dot.a) std::swap(a, b);
  if (a.dtype() != dot.a || b.dtype() != dot.b) return std::nullopt;
  return std::pair(a, b);
}

// The float32 that `half` is made from, if it is an integer that fits.
std::optional<Scalar> ExactSource(const Scalar& half) {
  if (half.op() != kCast || half.dtype() != DType::kBfloat16) return {};
  const Scalar& real = half.operands()[0];
  const bool is_byte =
      real.op() == kCast && ByteSize(real.operands()[0].dtype()) == 1;
  return is_byte ? std::optional(real) : std::nullopt;
}

// Such values need no rounding: their lower halves are zeros.
Scalar WordOfExact(const Scalar& low, const Scalar& high) {
  const auto bits = [](const Scalar& real) {
    return Scalar::Apply(kBitcast, {real}, DType::kUint32);
  };
  const Scalar shift = Scalar::Of(Literal::Int(DType::kUint32, 16));
  return Scalar::Apply(kOr,
                       {Scalar::Apply(kShr, {bits(low), shift}), bits(high)});
}

// Zeros stand for the terms beyond the last.
Scalar Grouped(const Scalar& factor, const Dimension& terms,
               const Dimension& groups, int64_t k) {
  // One operation flips all bytes of a word.
  const std::optional<Scalar> unflipped =
      Mod(terms.end, k) == 0 ? BeforeFlip(factor) : std::nullopt;
  const std::optional<Scalar> exact = ExactSource(factor);
  std::vector<Scalar> parts;
  for (int64_t i = 0; i < k; ++i) {
    const SymInt term = groups.iterator * k + i;
    const Scalar part = Substitute(unflipped.value_or(exact.value_or(factor)),
                                   {{terms.iterator.name, term}});
    const bool may_lack =
        i > 0 && i >= Mod(terms.end, k).Bounds().min && Mod(terms.end, k) != 0;
    parts.push_back(
        may_lack ? Guard(Less(term, terms.end), part, LiteralLike(part, 0))
                 : part);
  }
  if (exact) return WordOfExact(parts[0], parts[1]);
  return unflipped ? Xor(WordOf(parts), kTopBits) : WordOf(parts);
}

// Vectors of columns have to be interleaved, which only several rows pay for.
bool PaysToGroup(const Sdfg& sdfg, const Contraction& contraction) {
  if (!contraction.is_product) return false;
  const Scalar operand = contraction.FindOperands().of_column.front();
  return !contraction.rows.empty() || IsConstant(sdfg, operand) ||
         !SharingBatches(contraction).empty() ||
         !IsContiguous(sdfg, operand, contraction.column);
}

Scalar AloneInWord(const Scalar& byte) {
  return Cast(Scalar::Apply(kBitcast, {byte}, DType::kUint8), DType::kUint32);
}

}  // namespace

std::optional<Dot> DotFor(const Nest& update, const ScheduleOptions& options) {
  if (update.tasklet.output.reduction != Combiner::kAdd ||
      !update.guard.always() || !MayReorder(update, options.float_mode)) {
    return std::nullopt;
  }
  for (const Dot& dot : DotsOf(options.target)) {
    if (NarrowFactors(update.tasklet.value, dot)) return dot;
  }
  return std::nullopt;
}

void GroupTerms(const Sdfg& sdfg, Contraction& contraction,
                const ScheduleOptions& options) {
  Nest& update = contraction.update;
  const std::optional<Dot> dot = DotFor(update, options);
  if (!dot) return;
  const auto [a, b] = *NarrowFactors(update.tasklet.value, *dot);
  if (!PaysToGroup(sdfg, contraction)) {
    // Neighbours in memory belong to other results. Even so, the instruction is
    // faster than a multiplication of int32.
    if (dot->sum == DType::kInt32 && dot->registers == 1) {
      update.tasklet.value =
          Scalar::Apply(dot->op, {AloneInWord(a), AloneInWord(b)});
    }
    return;
  }
  const Dimension terms = contraction.terms.back();
  const Dimension groups =
      MakeDimension(terms.iterator.name + "~", CeilDiv(terms.end, dot->k()));
  update.tasklet.value =
      Scalar::Apply(dot->op, {Grouped(a, terms, groups, dot->k()),
                              Grouped(b, terms, groups, dot->k())});
  std::ranges::replace(update.dimensions, terms, groups);
  contraction.terms.back() = groups;
  contraction.terms_in_word = dot->k();
  if (Mod(terms.end, dot->k()) != 0) {
    contraction.full_words =
        Less(groups.iterator, FloorDiv(terms.end, dot->k()));
  }
}

Scalar Flipped(const Scalar& byte) {
  if (const std::optional<Scalar> original = BeforeFlip(byte)) return *original;
  return Scalar::Apply(
      kBitcast, {Xor(byte, kTopBit)},
      byte.dtype() == DType::kInt8 ? DType::kUint8 : DType::kInt8);
}

std::optional<Scalar> BeforeFlip(const Scalar& value) {
  if (value.op() != kBitcast || ByteSize(value.dtype()) != 1) return {};
  const Scalar& bits = value.operands()[0];
  if (bits.op() != kXor || bits.dtype() == value.dtype() ||
      bits != Xor(bits.operands()[0], kTopBit)) {
    return std::nullopt;
  }
  return bits.operands()[0];
}

}  // namespace polyloom
