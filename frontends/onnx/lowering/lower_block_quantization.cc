// ONNX Runtime's operators on weights that are quantized in blocks. A weight is
// a formula of its codes, which stay packed in memory.

#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/narrow_types.h"
#include "frontends/onnx/lowering/quantization.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/checked_index.h"
#include "sdfg/ops/operands.h"
#include "sdfg/ops/quantization.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

struct Packing {
  int bits = 0;
  int64_t block = 0;

  // For so many codes.
  SymInt Bytes(const SymInt& count) const { return CeilDiv(count * bits, 8); }
  // The zero point of unsigned codes that have none.
  double Middle() const { return 1 << (bits - 1); }
};

absl::StatusOr<Packing> ReadPacking(Arguments& a,
                                    std::optional<int64_t> default_block) {
  const int64_t bits = a.Int("bits", 4);
  const int64_t block = a.Int("block_size", default_block);
  if (bits != 2 && bits != 4 && bits != 8) {
    return Unsupported("its codes have ", bits, " bits, and not 2, 4 or 8");
  }
  if (block < 16 || !std::has_single_bit(static_cast<uint64_t>(block))) {
    return Invalid("its block size ", block,
                   " is no power of two of at least 16");
  }
  return Packing{static_cast<int>(bits), block};
}

// An input of that type and shape. Older files have it flat.
Tensor Shaped(const Arguments& a, std::string_view input, DType dtype,
              const Shape& shape, const Packing& packing) {
  const Tensor x = a[input];
  RETURN_IF_ERROR(x.status());
  if (x.dtype() == dtype &&
      (x.shape() == shape || x.shape() == Shape{Product(shape)})) {
    return Reshape(x, shape);
  }
  return Invalid("its input '", input, "' is a ", ops::Describe(x), ", but ",
                 packing.bits, " bits in blocks of ", packing.block, " need a ",
                 TypeString(dtype, shape));
}

// The input "zero_points", with the shape `blocks`, from packed bytes.
Tensor UnpackedZeros(const Arguments& a, const Shape& blocks,
                     const Packing& packing) {
  Shape packed = blocks;
  packed.back() = packing.Bytes(blocks.back());
  return Unpacked(Shaped(a, "zero_points", DType::kUint8, packed, packing),
                  packing.bits, blocks.back());
}

// The weight of MatMulNBits, which has the `shape` [N, K].
Tensor Weight(const Arguments& a, const Shape& shape, const Packing& packing) {
  const DType real = a.x().dtype();
  const Shape blocks = BlocksOf(shape, 1, packing.block);
  const Tensor bytes =
      Shaped(a, "B", DType::kUint8,
             {blocks[0], blocks[1], packing.Bytes(packing.block)}, packing);
  const Tensor codes =
      Unpacked(ops::MergeAxes(bytes, 1), packing.bits, shape[1]);
  RETURN_IF_ERROR(codes.status());
  const Tensor scale =
      OverBlocks("scales", Shaped(a, "scales", real, blocks, packing), shape, 1,
                 packing.block);
  if (!a.Given("zero_points")) {
    return ops::Dequantized(codes, scale, ScalarLike(codes, packing.Middle()));
  }
  const Tensor zeros = IsFloat(a["zero_points"].dtype())
                           ? Shaped(a, "zero_points", real, blocks, packing)
                           : UnpackedZeros(a, blocks, packing);
  return ops::Dequantized(
      codes, scale, OverBlocks("zero_points", zeros, shape, 1, packing.block));
}

// `x` with zeros behind its last axis, up to `size`.
Tensor WithZeros(const Tensor& x, int64_t size) {
  Shape shape = x.shape();
  shape.back() = size;
  return x.builder().Compute(shape, [&](const Indices& i) {
    return Guard(Less(i.back(), x.shape().back()), x(i),
                 LiteralLike(x.element(), 0));
  });
}

Tensor MatMulNBits(Arguments& a) {
  // At this level the file allows activations of 8 bits.
  constexpr int64_t kInt8Level = 4;
  a.AllowOnly("weight_prepacked", 0);
  ASSIGN_OR_RETURN(const Packing packing, ReadPacking(a, std::nullopt));
  const int64_t columns = a.Int("N");
  const int64_t terms = a.Int("K");
  if (columns < 1 || terms < 1) return Invalid("N and K must be positive");
  const Tensor x = a.Conform(a.x(), -1, terms);
  RETURN_IF_ERROR(x.status());
  std::optional<Tensor> bias = a.Optional("bias");
  if (bias) bias = Wide(*bias);
  // The file has codes for the whole of a last block.
  const int64_t padded = RoundUp(terms, packing.block);
  const bool rounds =
      a.Int("accuracy_level", 0) == kInt8Level && padded % ops::kGroup == 0;
  return Cast(
      CallOne(
          "linear",
          {rounds ? ops::RoundedInGroups(WithZeros(Wide(x), padded)) : Wide(x),
           Weight(a, {columns, rounds ? padded : terms}, packing), bias}),
      x.dtype());
}

// The table of GatherBlockQuantized. Its codes are either of a type with four
// bits, or packed in bytes along the last axis.
Tensor Table(Arguments& a) {
  ASSIGN_OR_RETURN(const Packing packing, ReadPacking(a, 128));
  Tensor codes = Decoded(a, "data");
  RETURN_IF_ERROR(codes.status());
  ASSIGN_OR_RETURN(const int axis,
                   ResolveAxis(a.Int("quantize_axis", 1), codes.rank()));
  const std::optional<NarrowType> narrow = NarrowTypeOf(a, "data");
  if (narrow ? !HasFourBits(*narrow) || packing.bits != 4
             : codes.dtype() != DType::kUint8) {
    return Invalid("its data does not hold codes of ", packing.bits, " bits");
  }
  if (!narrow) {
    if (axis != codes.rank() - 1) {
      return Invalid("bytes must be quantized along their last axis");
    }
    codes = Unpacked(codes, packing.bits,
                     codes.shape().back() * (8 / packing.bits));
    RETURN_IF_ERROR(codes.status());
  }
  const Shape& shape = codes.shape();
  const Tensor scale =
      OverBlocks("scales", a["scales"], shape, axis, packing.block);
  std::optional<Tensor> zero;
  if (a.Given("zero_points")) {
    RETURN_IF_ERROR(CheckZeroPointType(a, "zero_points", "data"));
    const Shape blocks = BlocksOf(shape, axis, packing.block);
    zero = OverBlocks(
        "zero_points",
        narrow ? Decoded(a, "zero_points") : UnpackedZeros(a, blocks, packing),
        shape, axis, packing.block);
  } else if (!narrow) {
    zero = ScalarLike(codes, packing.Middle());
  }
  return Cast(ops::Dequantized(codes, scale, zero), scale.dtype());
}

Tensor GatherBlockQuantized(Arguments& a) {
  const Tensor table = Table(a);
  RETURN_IF_ERROR(table.status());
  ASSIGN_OR_RETURN(const int gathered,
                   ResolveAxis(a.Int("gather_axis", 0), table.rank()));
  return GatherFromFormula(
      table, gathered,
      CheckedIndex(a["indices"], table.shape()[gathered], Negative::kFromEnd));
}

}  // namespace

std::vector<Lowering> BlockQuantizationLowerings() {
  return {
      {"com.microsoft.MatMulNBits", kAnyOpset,
       "A B scales zero_points? g_idx- bias?", MatMulNBits,
       "Prepacked weights"},
      {"com.microsoft.GatherBlockQuantized", kAnyOpset,
       "data indices scales zero_points?", GatherBlockQuantized},
  };
}

}  // namespace polyloom::onnx
