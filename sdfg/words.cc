#include "sdfg/words.h"

#include <cstddef>
#include <cstdint>

namespace polyloom {
namespace {

using enum ScalarOp;

Scalar Bitcast(const Scalar& value, DType dtype) {
  if (value.dtype() == dtype) return value;
  return Scalar::Apply(kBitcast, {value}, dtype);
}

Scalar Dot(const Scalar& node, DType left, DType right) {
  const auto product = [&](int64_t i) {
    return Cast(PartOfWord(node.operands()[0], i, left), node.dtype()) *
           Cast(PartOfWord(node.operands()[1], i, right), node.dtype());
  };
  Scalar sum = product(0);
  for (int64_t i = 1; i < 4 / ByteSize(left); ++i) sum = sum + product(i);
  return sum;
}

Scalar Joined(const Scalar& node) {
  const bool are_bytes = node.dtype() == DType::kUint16;
  const auto bits = [&](size_t i) {
    return Cast(
        Bitcast(node.operands()[i], are_bytes ? DType::kUint8 : DType::kUint16),
        node.dtype());
  };
  const Scalar count = LiteralLike(node, are_bytes ? 8 : 16);
  return Scalar::Apply(kOr, {bits(0), Scalar::Apply(kShl, {bits(1), count})});
}

}  // namespace

Scalar WordOf(absl::Span<const Scalar> parts) {
  if (parts.size() == 1) return parts.front();
  const size_t half = parts.size() / 2;
  return Scalar::Apply(
      kJoin, {WordOf(parts.first(half)), WordOf(parts.subspan(half))});
}

Scalar PartOfWord(const Scalar& word, const SymInt& position, DType dtype) {
  const int64_t bytes = ByteSize(dtype);
  const Scalar count = Cast(Scalar::Index(8 * bytes * position), word.dtype());
  return Bitcast(Cast(Scalar::Apply(kShr, {word, count}),
                      bytes == 1 ? DType::kUint8 : DType::kUint16),
                 dtype);
}

bool IsDot(ScalarOp op) { return op >= kDotHalves && op <= kDotMixedBytes; }

Scalar SpelledOut(const Scalar& node) {
  switch (node.op()) {
    case kJoin:
      return Joined(node);
    case kDotHalves:
      return Dot(node, DType::kBfloat16, DType::kBfloat16);
    case kDotBytes:
      return Dot(node, DType::kInt8, DType::kInt8);
    case kDotMixedBytes:
      return Dot(node, DType::kUint8, DType::kInt8);
    default:
      return node;
  }
}

Scalar WithWideReads(const Sdfg& sdfg, const Scalar& value) {
  return Rewrite(value, [&](const Scalar& node) {
    if (node.op() != kJoin) return node;
    const Scalar& low = node.operands()[0];
    const Scalar& high = node.operands()[1];
    if (low.op() != kRead || high.op() != kRead) return node;
    const Memlet& first = low.memlet();
    const Memlet& second = high.memlet();
    const Container& container = sdfg[first.container];
    const bool are_neighbours =
        first.container == second.container &&
        first.predicate == second.predicate &&
        container.Offset(second.subscripts) ==
            container.Offset(first.subscripts) + ElementsInRead(sdfg, low);
    return are_neighbours ? Scalar::Read(first, node.dtype()) : node;
  });
}

int64_t ElementsInRead(const Sdfg& sdfg, const Scalar& read) {
  return ByteSize(read.dtype()) / ByteSize(sdfg[read.memlet().container].dtype);
}

}  // namespace polyloom
