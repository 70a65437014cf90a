#include "sdfg/ops/formulas.h"

#include <cstddef>
#include <cstdint>
#include <numbers>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/escaping.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/serial.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {

Tensor Sigmoid(const Tensor& x) { return 1.0 / (Exp(-x) + 1.0); }

Tensor Gelu(const Tensor& x, std::string_view approximation) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  if (approximation != "none" && approximation != "tanh") {
    return Invalid("the approximation ", absl::CEscape(approximation),
                   " is unknown");
  }
  const Tensor step =
      approximation == "tanh"
          ? Elementwise(ScalarOp::kTanh,
                        {(x + x * x * x * 0.044715) * (sqrt2 * inv_sqrtpi)})
          : Elementwise(ScalarOp::kErf, {x * (1 / sqrt2)});
  return x * 0.5 * (step + 1.0);
}

Tensor Elu(const Tensor& x, double alpha, double scale, double input_scale) {
  const Tensor below = Elementwise(ScalarOp::kExpm1, {x * input_scale});
  return Where(x > 0, x * scale, below * (alpha * scale));
}

Tensor LeakyRelu(const Tensor& x, const Tensor& slope) {
  return Where(x > 0, x, x * slope);
}

Tensor WholePower(const Tensor& x, int64_t exponent) {
  if (exponent == 0) return Expand(ScalarLike(x, 1), x.shape());
  if (exponent == 1) return x;
  const ScalarOp times = OpOf(Combiner::kMul, x.dtype());
  const Tensor even = WholePower(Elementwise(times, {x, x}), exponent / 2);
  return exponent % 2 == 0 ? even : Elementwise(times, {even, x});
}

// Squares and multiplies.
Tensor IntegerPower(const Tensor& x, const Tensor& exponent) {
  Tensor power = ScalarLike(x, 1);
  Tensor square = x;
  for (int bit = 0; bit < 8 * ByteSize(x.dtype()); ++bit) {
    const Tensor rest =
        Elementwise(ScalarOp::kShr, {exponent, ScalarLike(x, bit)});
    power = Where(Equal(rest & ScalarLike(x, 1), 1), power * square, power);
    square = square * square;
  }
  return Where((exponent < 0) & ~Equal(Elementwise(ScalarOp::kAbs, {x}), 1), 0,
               power);
}

Tensor Tile(const Tensor& x, Shape repeats) {
  Shape sizes = x.shape();
  while (repeats.size() < sizes.size()) repeats.insert(repeats.begin(), 1);
  sizes.insert(sizes.begin(), repeats.size() - sizes.size(), 1);
  Shape spaced;
  Shape tiled;
  Shape merged;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    spaced.insert(spaced.end(), {1, sizes[axis]});
    tiled.insert(tiled.end(), {repeats[axis], sizes[axis]});
    merged.push_back(repeats[axis] * sizes[axis]);
  }
  return Reshape(Expand(Reshape(x, spaced), tiled), merged);
}

Tensor Triangle(const Tensor& x, Side side, const SymInt& diagonal) {
  RETURN_IF_ERROR(x.status());
  if (x.rank() < 2) return Invalid("it takes matrices");
  // No matrix is so large that this limit shows, and it prevents overflow.
  constexpr int64_t kFar = int64_t{1} << 48;
  const SymInt edge = Max(Min(diagonal, kFar), -kFar);
  return x.builder().Compute(x.shape(), [&](const Indices& indices) {
    const SymInt offset = indices.back() - indices.end()[-2];
    return Guard(side == Side::kUpper ? LessEqual(edge, offset)
                                      : LessEqual(offset, edge),
                 x(indices), LiteralLike(x.element(), 0));
  });
}

Tensor PadWith(const Tensor& x, const Shape& before, const Shape& after,
               const Tensor& fill) {
  RETURN_IF_ERROR(x.status());
  RETURN_IF_ERROR(fill.status());
  if (fill.element().op() == ScalarOp::kLiteral) {
    return Pad(x, before, after, fill.element().literal());
  }
  const Tensor inside =
      Pad(x.builder().Fill(x.shape(), Literal::Int(DType::kBool, 1)), before,
          after, Literal::Int(DType::kBool, 0));
  return Where(inside, Pad(x, before, after, Literal::Int(x.dtype(), 0)), fill);
}

Results TruePositions(const Tensor& mask) {
  RETURN_IF_ERROR(mask.status());
  Builder& builder = mask.builder();
  const SymInt size = Product(mask.shape());
  // Each chunk of the mask is counted, and then lists its own positions.
  constexpr int64_t kChunk = 4096;
  const SymInt chunks = CeilDiv(size, kChunk);
  const Tensor keeps =
      builder.Materialize(Reshape(Cast(mask, DType::kBool), {size}));
  const Tensor counts = builder.Temporary(DType::kInt64, {chunks});
  RETURN_IF_ERROR(keeps.status());
  Serial::ForEach(builder, {chunks}, [&](Serial& code, const Indices& chunk) {
    const SymInt first = chunk[0] * kChunk;
    const Scalar kept =
        code.Variable("kept", Scalar::Of(Literal::Int(DType::kInt16, 0)));
    code.For(Min(kChunk, size - first), [&](const SymInt& i) {
      code.Set(kept, kept + Cast(keeps({first + i}), kept.dtype()));
    });
    code.Set(counts(chunk), Cast(kept, DType::kInt64));
  });
  ASSIGN_OR_RETURN(const SymInt count,
                   builder.Measure(Squeeze(Sum(counts, {0}), {0}), 0, size));
  const Tensor ends = CallOne("scan", {counts},
                              {{"axis", 0}, {"combiner", std::string("add")}});
  const Tensor flat = builder.Temporary(DType::kInt64, {count});
  RETURN_IF_ERROR(ends.status());
  RETURN_IF_ERROR(flat.status());
  Serial::ForEach(builder, {chunks}, [&](Serial& code, const Indices& chunk) {
    const Scalar from = code.Variable("from", Scalar::Index(chunk[0] * kChunk));
    const Scalar to = code.Variable("to", ends(chunk) - counts(chunk));
    // A position that is not kept is overwritten, so no branch depends on it.
    code.While(Below(to, ends(chunk)), [&] {
      code.Set(flat({code.Subscript(to, count)}), from);
      code.Set(to, to + Cast(keeps({code.Subscript(from, size)}), to.dtype()));
      code.Set(from, from + Scalar::Index(1));
    });
  });
  std::vector<Tensor> positions(mask.rank(), flat);
  for (int axis = mask.rank() - 1; axis > 0; --axis) {
    const Tensor length = SizeLike(mask, mask.shape()[axis]);
    positions[axis - 1] = positions[axis] / length;
    positions[axis] = positions[axis] - positions[axis - 1] * length;
  }
  return positions;
}

}  // namespace polyloom::ops
