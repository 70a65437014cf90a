// Extremes, sorting and searching.

#include <cstdint>
#include <utility>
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

Scalar Below(const Scalar& a, const Scalar& b) {
  return Scalar::Apply(kLt, {a, b});
}
Scalar Both(const Scalar& a, const Scalar& b) {
  return Scalar::Apply(kAnd, {a, b});
}

Tensor PositionOf(Combiner extreme, const Tensor& stored,
                  const Attributes& attributes) {
  const Tensor x = Cast(stored, Widened(stored.dtype()));
  ASSIGN_OR_RETURN(const auto named, attributes.Get<int64_t>("axis"));
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(named, x.rank()));
  const SymInt& size = x.shape()[axis];
  if (size == 0) return Invalid("the axis is empty");
  const Tensor found = Equal(x, Reduce(extreme, x, {axis})) | IsNan(x);
  return Reduce(
      Combiner::kMin,
      Where(found, Iota(x.builder(), x.shape(), axis), SizeLike(x, size)),
      {axis});
}

// Integers that are in the order of `stored`. Zeros tie, and so do all NaNs.
Tensor SortKey(const Tensor& stored) {
  if (!IsFloat(stored.dtype())) return stored;
  const Tensor x = Cast(stored, Widened(stored.dtype()));
  const DType dtype = ByteSize(x.dtype()) == 4 ? DType::kInt32 : DType::kInt64;
  const Tensor magnitude(
      x.builder(), x.shape(),
      Scalar::Apply(kBitcast, {Scalar::Apply(kAbs, {x.element()})}, dtype));
  return Where(IsNan(x), x.builder().Fill({}, Identity(Combiner::kMin, dtype)),
               Where(x < 0, -magnitude, magnitude));
}

// An element of a row, as sorting sees it.
struct Entry {
  Scalar key;
  Scalar position;

  Scalar Precedes(const Entry& other) const {
    return Select(Scalar::Apply(kEq, {key, other.key}),
                  Below(position, other.position), Below(key, other.key));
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
      const SymInt child =
          code_.Subscript(Select((*this)[left].Precedes((*this)[right]),
                                 Scalar::Index(right), Scalar::Index(left)),
                          capacity);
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

// The positions of the `count` least keys along the last axis, in order. A heap
// keeps the least so far, and is sorted in place at the end.
Tensor LeastPositions(const Tensor& keys, const SymInt& count) {
  RETURN_IF_ERROR(keys.status());
  Builder& builder = keys.builder();
  const SymInt& size = keys.shape().back();
  const Shape others(keys.shape().begin(), keys.shape().end() - 1);
  const Shape shape = Then(others, count);
  // The heap starts with entries that every real one precedes.
  const Tensor heap_keys = builder.Materialize(
      builder.Fill(shape, Identity(Combiner::kMin, keys.dtype())));
  Tensor positions = builder.Materialize(Expand(SizeLike(keys, size), shape));
  RETURN_IF_ERROR(heap_keys.status());
  RETURN_IF_ERROR(positions.status());
  if (count == 0) return positions;
  Serial::ForEach(builder, others, [&](Serial& code, const Indices& row) {
    EntryHeap heap(code, heap_keys, positions, row);
    code.For(size * Min(count, 1), [&](const SymInt& i) {
      const Entry next = heap.Copy({keys(Then(row, i)), Scalar::Index(i)});
      code.If(next.Precedes(heap[0]), [&] { heap.ReplaceRoot(next, count); });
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

}  // namespace

Tensor ArgMax(const Operands& inputs, const Attributes& attributes) {
  return PositionOf(Combiner::kMax, *inputs[0], attributes);
}

Tensor ArgMin(const Operands& inputs, const Attributes& attributes) {
  return PositionOf(Combiner::kMin, *inputs[0], attributes);
}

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
  const Tensor positions = Transpose(
      LeastPositions(descending != 0 ? ~keys : keys, count), axis, -1);
  RETURN_IF_ERROR(positions.status());
  return std::vector{GatherElements({x, positions}, attributes), positions};
}

Tensor SearchSorted(const Operands& inputs, const Attributes& attributes) {
  const Tensor& sorted = *inputs[0];
  const Tensor& x = *inputs[1];
  ASSIGN_OR_RETURN(const auto right, attributes.GetOr<int64_t>("right", 0));
  if (sorted.rank() == 0 || sorted.dtype() != x.dtype() ||
      (sorted.rank() > 1 &&
       (x.rank() == 0 || Then({x.shape().begin(), x.shape().end() - 1},
                              sorted.shape().back()) != sorted.shape()))) {
    return Invalid("cannot search a ", Describe(sorted), " for a ",
                   Describe(x));
  }
  Builder& builder = x.builder();
  const SymInt& size = sorted.shape().back();
  if (size == 0) return Expand(SizeLike(x, 0), x.shape());
  Tensor result = builder.Temporary(DType::kInt64, x.shape());
  RETURN_IF_ERROR(result.status());
  Serial::ForEach(builder, x.shape(), [&](Serial& code, const Indices& place) {
    const Indices row(place.begin(), place.begin() + sorted.rank() - 1);
    const Scalar low = code.Variable("low", Scalar::Index(0));
    const Scalar high = code.Variable("high", Scalar::Index(size));
    code.While(Below(low, high), [&] {
      const SymInt middle =
          code.Subscript((low + high) / Scalar::Index(2), size);
      // NaN lands at the end.
      const Scalar stays_left = Scalar::Apply(
          right != 0 ? kLt : kLe, {x(place), sorted(Then(row, middle))});
      code.Set(high, Select(stays_left, Scalar::Index(middle), high));
      code.Set(low, Select(stays_left, low, Scalar::Index(middle + 1)));
    });
    code.Set(result(place), low);
  });
  return result;
}

}  // namespace polyloom::ops
