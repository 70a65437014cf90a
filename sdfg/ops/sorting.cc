// Sorts and selections. Each algorithm orders rows of keys along the last axis,
// is stable, and gives int64 positions.

#include <cstdint>
#include <limits>
#include <vector>

#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/indexing.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/ops/rows.h"
#include "sdfg/ops/serial.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

using enum ScalarOp;

// A heap beats a whole sort for this many keys, or for one key in that many.
constexpr int64_t kSmallHeap = 16;
constexpr int64_t kKeysPerHeapEntry = 32;
// A heap passes over this many keys at a time, by their minimum.
constexpr int64_t kBlock = 32;
// Up to here, comparing all pairs of a row in vectors beats a radix sort.
constexpr int64_t kShortRowBytes = 512;
constexpr int64_t kDigitBits = 8;
constexpr int64_t kDigits = 1 << kDigitBits;
// The keys of one task of a radix sort.
constexpr int64_t kChunk = 1 << 14;

Shape RowsOf(const Tensor& x) {
  return {x.shape().begin(), x.shape().end() - 1};
}

Scalar OneIf(const Scalar& condition) { return Cast(condition, DType::kInt64); }

// The narrower type that holds the numbers up to `size`.
DType TypeToCount(const SymInt& size) {
  const bool fits = size.Bounds().max <= std::numeric_limits<int32_t>::max();
  return fits ? DType::kInt32 : DType::kInt64;
}

// Integers of 32 or 64 bits that are in the order of `stored`. Zeros tie, and
// so do all NaNs.
Tensor SortKey(const Tensor& stored) {
  if (!IsFloat(stored.dtype())) {
    return ByteSize(stored.dtype()) < 4 ? Cast(stored, DType::kInt32) : stored;
  }
  const Tensor x = Cast(stored, Widened(stored.dtype()));
  const DType dtype = ByteSize(x.dtype()) == 4 ? DType::kInt32 : DType::kInt64;
  const Tensor bits(x.builder(), x.shape(),
                    Scalar::Apply(kBitcast, {x.element()}, dtype));
  const Tensor most = x.builder().Fill({}, Identity(Combiner::kMin, dtype));
  // A select on the sign would become a branch that is often mispredicted.
  const Tensor sign = Elementwise(
      kShr,
      {bits, ScalarLike(bits, 8.0 * static_cast<double>(ByteSize(dtype)) - 1)});
  return Where(IsNan(x), most, ((bits & most) ^ sign) - sign);
}

// An element of a row, as sorting sees it.
struct Entry {
  Scalar key;
  Scalar position;

  Scalar Precedes(const Entry& other) const {
    const Scalar wins_tie = Both(Scalar::Apply(kEq, {key, other.key}),
                                 Below(position, other.position));
    return Scalar::Apply(kOr, {Below(key, other.key), wins_tie});
  }
};

// A binary heap in one row of two tensors. Its root is the last in order.
class EntryHeap {
 public:
  EntryHeap(Serial& code, const Tensor& keys, const Tensor& positions,
            const Indices& row)
      : code_(code), keys_(keys), positions_(positions), row_(row) {}

  Entry operator[](const SymInt& i) const {
    return {keys_(Then(row_, i)), positions_(Then(row_, i))};
  }

  void Set(const SymInt& i, const Entry& entry) {
    code_.Set((*this)[i].key, entry.key);
    code_.Set((*this)[i].position, entry.position);
  }

  Entry Copy(const Entry& entry) {
    return {code_.Variable("key", entry.key),
            code_.Variable("position", entry.position)};
  }

  // Drops the root of the first `size` entries, and adds the copy `entry`.
  void ReplaceRoot(const Entry& entry, const SymInt& size) {
    const SymInt& capacity = keys_.shape().back();
    const Scalar hole = code_.Variable("hole", Scalar::Index(0));
    const Scalar sinking =
        code_.Variable("sinking", Scalar::Of(Literal::Int(DType::kBool, 1)));
    code_.While(sinking, [&] {
      const SymInt parent = code_.Subscript(hole, capacity);
      const SymInt left = Min(2 * parent + 1, size - 1);
      const SymInt right = Min(2 * parent + 2, size - 1);
      const Scalar is_right = OneIf((*this)[left].Precedes((*this)[right]));
      const SymInt child =
          code_.Subscript(Scalar::Index(left) + is_right, capacity);
      const Entry later = (*this)[child];
      code_.Set(sinking, Both(Scalar::Holds(Less(2 * parent + 1, size)),
                              entry.Precedes(later)));
      Set(parent, {Select(sinking, later.key, entry.key),
                   Select(sinking, later.position, entry.position)});
      code_.Set(hole, Scalar::Index(child));
    });
  }

 private:
  Serial& code_;
  const Tensor& keys_;
  const Tensor& positions_;
  const Indices& row_;
};

// A heap keeps the least so far, and is sorted in place at the end.
Tensor LeastByHeap(const Tensor& keys, const SymInt& count) {
  Builder& builder = keys.builder();
  const SymInt& size = keys.shape().back();
  const Shape rows = RowsOf(keys);
  const Shape shape = Then(rows, count);
  // The heap starts with entries that every real one precedes.
  const Tensor heap_keys = builder.Materialize(
      builder.Fill(shape, Identity(Combiner::kMin, keys.dtype())));
  Tensor positions = builder.Materialize(Expand(SizeLike(keys, size), shape));
  const SymInt blocks = FloorDiv(size, kBlock);
  const auto in_blocks = [&](const Indices& i) {
    return keys(
        Then({i.begin(), i.end() - 2}, i.end()[-2] * kBlock + i.back()));
  };
  const Tensor minima = Reduce(
      Combiner::kMin,
      builder.Compute(Then(Then(rows, blocks), kBlock), in_blocks), {-1});
  RETURN_IF_ERROR(heap_keys.status());
  RETURN_IF_ERROR(positions.status());
  RETURN_IF_ERROR(minima.status());
  if (count == 0) return positions;
  Serial::ForEach(builder, rows, [&](Serial& code, const Indices& row) {
    EntryHeap heap(code, heap_keys, positions, row);
    code.For(CeilDiv(size, kBlock) * Min(count, 1), [&](const SymInt& block) {
      const SymInt first = block * kBlock;
      // A last, partial block is always looked into.
      const Entry bound = {
          Guard(Less(block, blocks), minima(Then(Then(row, block), 0)),
                Scalar::Of(Identity(Combiner::kMax, keys.dtype()))),
          Scalar::Index(first)};
      code.If(bound.Precedes(heap[0]), [&] {
        code.For(Min(kBlock, size - first), [&](const SymInt& i) {
          const Entry next =
              heap.Copy({keys(Then(row, first + i)), Scalar::Index(first + i)});
          code.If(next.Precedes(heap[0]),
                  [&] { heap.ReplaceRoot(next, count); });
        });
      });
    });
    code.For(count - 1, [&](const SymInt& done) {
      const SymInt last = count - 1 - done;
      const Entry displaced = heap.Copy(heap[last]);
      heap.Set(last, heap[0]);
      heap.ReplaceRoot(displaced, last);
    });
  });
  return positions;
}

// A key's rank is the number of keys that precede it.
Tensor SortByRanks(const Tensor& lazy_keys) {
  Builder& builder = lazy_keys.builder();
  const Tensor keys = builder.Materialize(lazy_keys);
  const Tensor ramp = Iota(builder, {keys.shape().back()}, 0);
  const Tensor place = builder.Materialize(Cast(ramp, keys.dtype()));
  const Tensor other = Unsqueeze(keys, -1);
  const Tensor own = Unsqueeze(keys, -2);
  const Tensor precedes =
      (other < own) | (Equal(other, own) & (Unsqueeze(place, -1) < place));
  const Tensor ranks =
      Reduce(Combiner::kAdd, Cast(precedes, keys.dtype()), {-2});
  Tensor positions = builder.Temporary(DType::kInt64, keys.shape());
  Subscripts subscripts;
  for (int axis = 0; axis + 1 < keys.rank(); ++axis) {
    subscripts.push_back(Iota(builder, keys.shape(), axis));
  }
  subscripts.push_back(Squeeze(ranks, {-2}));
  RETURN_IF_ERROR(Scatter(positions, subscripts, ramp));
  return positions;
}

// Sorts by one digit after another, the least significant first. Each pass
// moves keys and positions from one of two buffers to the other.
class RadixSort {
 public:
  explicit RadixSort(const Tensor& keys)
      : builder_(keys.builder()),
        size_(keys.shape().back()),
        chunks_(Then(RowsOf(keys), CeilDiv(size_, kChunk))),
        keys_(Buffers(keys.dtype(), keys.shape())),
        positions_(Buffers(TypeToCount(size_), keys.shape())),
        counts_(builder_.Temporary(TypeToCount(size_), Then(chunks_, kDigits))),
        given_(keys) {}

  Tensor Run() {
    RETURN_IF_ERROR(counts_.status());
    RETURN_IF_ERROR(builder_.Assign(Buffer(keys_, 0), given_));
    const Tensor ramp = Iota(builder_, given_.shape(), given_.rank() - 1);
    RETURN_IF_ERROR(
        builder_.Assign(Buffer(positions_, 0), Cast(ramp, positions_.dtype())));

    // Digits are those of the distance from the least key, of which integers
    // often have few.
    const Tensor least = Reduce(Combiner::kMin, Buffer(keys_, 0), {-1});
    const Tensor range = Reduce(Combiner::kMax, Buffer(keys_, 0), {-1}) - least;
    const int64_t most_passes = 8 * ByteSize(keys_.dtype()) / kDigitBits;
    Tensor passes = SizeLike(range, 0);
    for (int64_t pass = 0; pass < most_passes; ++pass) {
      const Tensor shift =
          ScalarLike(range, static_cast<double>(pass * kDigitBits));
      passes = passes + Cast(~Equal(Elementwise(kShr, {range, shift}), 0),
                             DType::kInt64);
    }
    passes = builder_.Materialize(passes);
    RETURN_IF_ERROR(passes.status());
    RETURN_IF_ERROR(Repeat(builder_, "pass", most_passes,
                           [&](Builder& inner, const SymInt& pass) {
                             return Pass(inner, pass, passes, least);
                           }));
    return Cast(Where(Equal(passes & SizeLike(passes, 1), 0),
                      Buffer(positions_, 0), Buffer(positions_, 1)),
                DType::kInt64);
  }

 private:
  Tensor Buffers(DType dtype, Shape shape) const {
    shape.insert(shape.begin(), 2);
    return builder_.Temporary(dtype, shape);
  }

  static Tensor Buffer(const Tensor& both, const SymInt& pass) {
    RETURN_IF_ERROR(both.status());
    const Shape shape(both.shape().begin() + 1, both.shape().end());
    return both.builder().Compute(shape, [&](Indices indices) {
      indices.insert(indices.begin(), Mod(pass, 2));
      return both(indices);
    });
  }

  absl::Status Pass(Builder& builder, const SymInt& pass, const Tensor& passes,
                    const Tensor& least) const {
    const Scalar one = LiteralLike(counts_.element(), 1);
    const auto is_due = [&](const Indices& row) {
      return Below(Scalar::Index(pass), passes(Then(row, 0)));
    };
    // Gives `visit` the indices of each key, and the count of its digit.
    const auto for_each_key = [&](auto visit) {
      Serial::ForEach(
          builder, chunks_, [&](Serial& code, const Indices& chunk) {
            const Indices row(chunk.begin(), chunk.end() - 1);
            const SymInt first = chunk.back() * kChunk;
            code.If(is_due(row), [&] {
              code.For(Min(kChunk, size_ - first), [&](const SymInt& i) {
                const Scalar offset =
                    Buffer(keys_, pass)(Then(row, first + i)) -
                    least(Then(row, 0));
                const Scalar shift =
                    Cast(Scalar::Index(pass * kDigitBits), offset.dtype());
                const Scalar digit =
                    Scalar::Apply(kAnd, {Scalar::Apply(kShr, {offset, shift}),
                                         LiteralLike(offset, kDigits - 1)});
                visit(code, row, first + i,
                      counts_(Then(chunk, code.Subscript(digit, kDigits))));
              });
            });
          });
    };

    const Tensor counts = In(builder, counts_);
    RETURN_IF_ERROR(
        builder.Assign(counts, Expand(ScalarLike(counts, 0), counts.shape())));
    for_each_key([&](Serial& code, const Indices&, const SymInt&,
                     const Scalar& count) { code.Set(count, count + one); });

    // Each count becomes the place of the first key that it has counted.
    const Shape rows(chunks_.begin(), chunks_.end() - 1);
    Serial::ForEach(builder, rows, [&](Serial& code, const Indices& row) {
      code.If(is_due(row), [&] {
        const Scalar total = code.Variable("total", LiteralLike(one, 0));
        code.For(kDigits, [&](const SymInt& digit) {
          code.For(chunks_.back(), [&](const SymInt& chunk) {
            const Scalar count = counts_(Then(Then(row, chunk), digit));
            const Scalar place = code.Variable("place", total);
            code.Set(total, total + count);
            code.Set(count, place);
          });
        });
      });
    });

    for_each_key([&](Serial& code, const Indices& row, const SymInt& from,
                     const Scalar& place) {
      const SymInt to = code.Subscript(place, size_);
      code.Set(place, place + one);
      for (const Tensor& both : {keys_, positions_}) {
        code.Set(Buffer(both, pass + 1)(Then(row, to)),
                 Buffer(both, pass)(Then(row, from)));
      }
    });
    return absl::OkStatus();
  }

  Builder& builder_;
  SymInt size_;
  Shape chunks_;
  Tensor keys_;
  Tensor positions_;
  Tensor counts_;  // Of each digit in each chunk.
  Tensor given_;
};

Tensor SortedPositions(const Tensor& keys) {
  const int64_t short_row = kShortRowBytes / ByteSize(keys.dtype());
  return Either(
      keys.builder(), LessEqual(keys.shape().back(), short_row),
      [&](Builder& inner) { return SortByRanks(In(inner, keys)); },
      [&](Builder& inner) { return RadixSort(In(inner, keys)).Run(); });
}

// Those of the `count` least keys, in order.
Tensor LeastPositions(const Tensor& keys, const SymInt& count) {
  const SymInt& size = keys.shape().back();
  if (count == size) return SortedPositions(keys);
  const auto by_sort = [&](Builder& inner) -> Tensor {
    const Tensor all = SortedPositions(In(inner, keys));
    RETURN_IF_ERROR(all.status());
    return inner.Compute(Then(RowsOf(keys), count), [&](const Indices& i) {
      return Guard(Less(i.back(), size), all(i), Scalar::Index(0));
    });
  };
  return Either(
      keys.builder(),
      LessEqual(count, Max(kSmallHeap, FloorDiv(size, kKeysPerHeapEntry))),
      [&](Builder& inner) { return LeastByHeap(In(inner, keys), count); },
      by_sort);
}

// That of the key which a sort would put at `rank` [..., 1].
Tensor Quickselect(const Tensor& keys, const Tensor& rank) {
  Builder& builder = keys.builder();
  const SymInt& size = keys.shape().back();
  const Shape rows = RowsOf(keys);
  if (size == 0) return Expand(SizeLike(keys, 0), rank.shape());
  // The keys that are still in question lie at the start of one side.
  const Tensor sides =
      builder.Temporary(keys.dtype(), Then(Then(rows, 2), size));
  Tensor result = builder.Temporary(DType::kInt64, rank.shape());
  RETURN_IF_ERROR(builder.Assign(Slice(sides, -2, 0, 1), Unsqueeze(keys, -2)));
  Serial::ForEach(builder, rows, [&](Serial& code, const Indices& row) {
    const auto at = [&](const SymInt& side, const SymInt& i) {
      return sides(Then(Then(row, side), i));
    };
    const Scalar zero = Scalar::Index(0);
    const Scalar wanted = code.Variable(
        "wanted", Scalar::Index(code.Subscript(rank(Then(row, 0)), size)));
    const Scalar count = code.Variable("count", Scalar::Index(size));
    const Scalar side = code.Variable("side", zero);
    const Scalar random = code.Variable("random", zero);
    const Scalar pivot = code.Variable("pivot", LiteralLike(keys.element(), 0));
    code.While(Below(zero, count), [&] {
      // Knuth's MMIX generator, so that no common order of keys is the worst.
      code.Set(random, random * Scalar::Index(6364136223846793005) +
                           Scalar::Index(1442695040888963407));
      const Scalar high = Scalar::Apply(kShr, {random, Scalar::Index(24)});
      const Scalar choice =
          Scalar::Apply(kRem, {Scalar::Apply(kAbs, {high}), count});
      const SymInt from = code.Subscript(side, 2);
      code.Set(pivot, at(from, code.Subscript(choice, size)));
      // Each key is written to both sides, and kept by counting it: a branch
      // would be mispredicted half of the time.
      const Scalar lower = code.Variable("lower", zero);
      const Scalar higher = code.Variable("higher", zero);
      code.For(code.Subscript(count, size + 1), [&](const SymInt& i) {
        const Scalar key = code.Variable("key", at(from, i));
        code.Set(at(from, code.Subscript(lower, size)), key);
        code.Set(at(1 - from, code.Subscript(higher, size)), key);
        code.Set(lower, lower + OneIf(Below(key, pivot)));
        code.Set(higher, higher + OneIf(Below(pivot, key)));
      });
      const Scalar is_lower = code.Variable("is_lower", Below(wanted, lower));
      const Scalar is_higher = code.Variable(
          "is_higher", Scalar::Apply(kLe, {count - higher, wanted}));
      code.Set(wanted,
               wanted - Select(is_lower, zero,
                               Select(is_higher, count - higher, lower)));
      code.Set(count, Select(is_lower, lower, Select(is_higher, higher, zero)));
      code.Set(side, Select(is_higher, Scalar::Index(1 - from), side));
    });
    // `wanted` now counts among the keys that equal the pivot.
    const Scalar position = code.Variable("position", zero);
    code.For(size, [&](const SymInt& i) {
      code.Set(wanted,
               wanted - OneIf(Scalar::Apply(kEq, {keys(Then(row, i)), pivot})));
      code.Set(position, position + OneIf(Scalar::Apply(kLe, {zero, wanted})));
    });
    code.Set(result(Then(row, 0)), position);
  });
  return result;
}

}  // namespace

Results TopK(const Operands& inputs, const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  ASSIGN_OR_RETURN(const auto named, attributes.Get<int64_t>("axis"));
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(named, x.rank()));
  ASSIGN_OR_RETURN(const auto count, attributes.Get<SymInt>("count"));
  ASSIGN_OR_RETURN(const auto descending,
                   attributes.Get<int64_t>("descending"));
  if (InRange(count, 0, x.shape()[axis] + 1).never()) {
    return Invalid("cannot take ", count, " of ", x.shape()[axis], " elements");
  }
  const Tensor keys = Transpose(SortKey(x), axis, -1);
  RETURN_IF_ERROR(keys.status());
  const Tensor positions = Transpose(
      LeastPositions(descending != 0 ? ~keys : keys, count), axis, -1);
  RETURN_IF_ERROR(positions.status());
  return std::vector{GatherElements({x, positions}, attributes), positions};
}

Tensor PositionOfRank(const Operands& inputs, const Attributes& attributes) {
  const Tensor& x = *inputs[0];
  ASSIGN_OR_RETURN(const auto named, attributes.Get<int64_t>("axis"));
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(named, x.rank()));
  Shape shape = x.shape();
  shape[axis] = 1;
  RETURN_IF_ERROR(RequireType("rank", *inputs[1], DType::kInt64, shape));
  const Tensor keys = Transpose(SortKey(x), axis, -1);
  RETURN_IF_ERROR(keys.status());
  return Transpose(Quickselect(keys, Transpose(*inputs[1], axis, -1)), axis,
                   -1);
}

}  // namespace polyloom::ops
