#include "passes/gpu/pack_codes.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "passes/analysis/access_pattern.h"
#include "passes/analysis/integer_range.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "passes/contraction/narrow_weights.h"
#include "sdfg/builder/map_over.h"

namespace polyloom::gpu {
namespace {

using enum ScalarOp;

constexpr DType kWord = DType::kUint32;
constexpr int64_t kBits = 4;
constexpr int64_t kMostCode = (1 << kBits) - 1;
constexpr int64_t kCodesInWord = 8;
constexpr int64_t kFewestCodes = 4096;

Scalar Integer(DType dtype, int64_t value) {
  return Scalar::Of(Literal::Int(dtype, value));
}

Scalar ShiftFor(const SymInt& position) {
  return Cast(Scalar::Index(Mod(position, kCodesInWord) * kBits), kWord);
}

// The least of the constant's values, if they fit in four bits.
std::optional<int64_t> LeastCode(const Sdfg& sdfg, ContainerId id) {
  const Container& codes = sdfg[id];
  if (codes.role != Role::kConstant || !IsInteger(codes.dtype) ||
      ByteSize(codes.dtype) != 1 ||
      Typical(Product(codes.shape)) < kFewestCodes) {
    return std::nullopt;
  }
  const Interval range =
      RangeOf(sdfg, Scalar::Read({id, AxesOf(codes.shape)}, codes.dtype));
  if (range.max - range.min > kMostCode) return std::nullopt;
  return range.min;
}

// Word i holds the codes from 8i on in row-major order, the first one lowest.
class PackedCodes {
 public:
  PackedCodes(Sdfg& sdfg, ContainerId id, int64_t least)
      : sdfg_(sdfg),
        id_(id),
        codes_(sdfg[id]),
        least_(least),
        words_(AddTemporary(sdfg, id, "words",
                            {CeilDiv(Product(codes_.shape), kCodesInWord)})) {
    sdfg[words_].dtype = kWord;
  }

  Node Packing() const {
    const Shape& shape = sdfg_[words_].shape;
    const SymInt index = AxesOf(shape)[0];
    Scalar word = Integer(kWord, 0);
    for (int64_t place = 0; place < kCodesInWord; ++place) {
      const Scalar code =
          Cast(CodeAt(index * kCodesInWord + place), DType::kInt32) -
          Integer(DType::kInt32, least_);
      word = word + Scalar::Apply(kShl, {Cast(code, kWord), ShiftFor(place)});
    }
    return {MapOver(sdfg_, shape, {{words_, {index}}, word}, codes_.location),
            codes_.location};
  }

  Scalar Unpacked(const Memlet& read) const {
    const SymInt position = codes_.Offset(read.subscripts);
    const Scalar word =
        Scalar::Read({words_, {FloorDiv(position, kCodesInWord)}}, kWord);
    const Scalar bits =
        Scalar::Apply(kAnd, {Scalar::Apply(kShr, {word, ShiftFor(position)}),
                             Integer(kWord, kMostCode)});
    const Scalar code =
        Cast(Cast(bits, DType::kInt32) + Integer(DType::kInt32, least_),
             codes_.dtype);
    return Guard(read.predicate, code, LiteralLike(code, 0));
  }

 private:
  // The last word repeats the last code.
  Scalar CodeAt(SymInt position) const {
    position = Min(position, Product(codes_.shape) - 1);
    Indices subscripts(codes_.shape.size());
    for (size_t i = subscripts.size(); i-- > 0;) {
      subscripts[i] = Mod(position, codes_.shape[i]);
      position = FloorDiv(position, codes_.shape[i]);
    }
    return Scalar::Read({id_, subscripts}, codes_.dtype);
  }

  Sdfg& sdfg_;
  const ContainerId id_;
  const Container codes_;
  const int64_t least_;
  const ContainerId words_;
};

void MultiplyAsHalves(const Sdfg& sdfg, Node& node) {
  std::optional<Nest> nest = AsNest(node);
  if (!nest || !nest->IsReduction() || nest->tasklet.value.op() != kMul) return;
  const Scalar term = nest->tasklet.value;
  for (const int side : {0, 1}) {
    const Scalar& factor = term.operands()[side];
    const Scalar& other = term.operands()[1 - side];
    const std::optional<Scalar> half = HalfBehind(factor);
    if (!half || HalfBehind(other) || !IsExactInHalves(sdfg, other)) continue;
    nest->tasklet.value =
        factor * Cast(Cast(other, half->dtype()), term.dtype());
    node = ToNode(sdfg, *nest);
  }
}

}  // namespace

void PackCodes(Sdfg& sdfg, const Options& options) {
  for (Node& node : sdfg.body) MultiplyAsHalves(sdfg, node);
  const Usage usage(sdfg);
  BodyEdits edits(sdfg);
  for (const ContainerId id : sdfg.ContainerIds()) {
    const Usage::Positions& readers = usage.Readers(id);
    const auto is_nest = [&](size_t i) {
      return AsNest(sdfg.body[i]).has_value();
    };
    const std::optional<int64_t> least = LeastCode(sdfg, id);
    if (!least || readers.empty() || !std::ranges::all_of(readers, is_nest))
      continue;
    const PackedCodes packed(sdfg, id, *least);
    edits.InsertBefore(0, packed.Packing());
    for (const size_t reader : readers) {
      Nest nest = AsNest(sdfg.body[reader]).value();
      for (const Memlet& read : nest.Reads()) {
        if (read.container == id)
          ReplaceRead(nest, read, packed.Unpacked(read));
      }
      sdfg.body[reader] = ToNode(sdfg, nest);
      options.remarks.Done(Topic::kNote, nest.location,
                           "it unpacks codes of 4 bits");
    }
  }
  std::move(edits).Apply();
}

}  // namespace polyloom::gpu
