#include "codegen/cuda/tensor_cores.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "codegen/c/index.h"
#include "codegen/cuda/address.h"
#include "codegen/cuda/tensor_cores_cuh.h"
#include "sdfg/traverse.h"
#include "targets/gpu_instructions.h"

namespace polyloom::cuda {
namespace {

// Operands come in squares of 8 lines of 16 bytes. A warp loads four at a time,
// and each lane gives the address of one line.
constexpr int64_t kLines = 8;
constexpr int64_t kSquares = 4;

enum Side : uint8_t { kRows, kColumns };

// What both kinds of instructions ask of their map.
class Product {
 public:
  Product(c::Function& function, const Map& map, const Symbol& thread,
          const Bindings& bindings)
      : function_(function),
        update_(
            Substitute(std::get<Tasklet>(map.body.front().content), bindings)),
        box_(map.dimensions),
        thread_(thread),
        instruction_(
            GpuInstructionOf(box_[0].schedule, Factor(kRows).dtype())) {}

  const GpuInstruction& instruction() const { return instruction_; }
  const Symbol& thread() const { return thread_; }
  ContainerId sums() const { return update_.output.container; }
  int64_t depth() const { return Typical(box_[2].end); }
  const Deal& DealOf(Side side) const {
    return side == kRows ? instruction_.rows : instruction_.columns;
  }
  int64_t Repeats(Side side) const {
    return Typical(box_[side].end) / DealOf(side).slots();
  }
  const Container& ContainerOf(Side side) const {
    return function_.sdfg()[Factor(side).memlet().container];
  }
  bool IsInRegisters(Side side) const {
    return !IsShared(ContainerOf(side).layout.storage);
  }

  // The operand at a `position` of the side, counted through the repeats of the
  // warp that starts at thread `first`.
  Memlet Operand(Side side, const SymInt& first, const SymInt& position,
                 const SymInt& term) const {
    const Deal& deal = DealOf(side);
    const int64_t step = side == kRows ? instruction_.columns.lanes : 1;
    return Substitute(Factor(side).memlet(),
                      {{thread_.name, first + deal.Lane(position) * step},
                       {box_[side].iterator.name, deal.Slot(position)},
                       {box_[2].iterator.name, term}});
  }

  // In bytes, from the operand's first element.
  int64_t Distance(Side side, int64_t position, int64_t term) const {
    return Typical(OffsetOf(function_, Operand(side, 0, position, term)) -
                   OffsetOf(function_, Operand(side, 0, 0, 0))) *
           ByteSize(*instruction_.operand);
  }
  bool IsTransposed(Side side) const {
    return !IsInRegisters(side) &&
           Distance(side, 0, 1) != ByteSize(*instruction_.operand);
  }

  // The sums of the upper or the lower of a thread's rows in one repeat.
  std::string Sums(int64_t down, int64_t half, int64_t across) const {
    return PrintAddress(
        function_, Substitute(update_.output,
                              {{box_[kRows].iterator.name, (2 * down) + half},
                               {box_[kColumns].iterator.name, 2 * across}}));
  }

  // Declares the fragment of rows that lie in registers.
  std::string Packed(int64_t down, int64_t term) const {
    std::vector<std::string> words;
    words.reserve(kSquares);
    for (int64_t square = 0; square < kSquares; ++square) {
      const int64_t row = (down * 2 + square % 2) * kLines;
      words.push_back(absl::StrCat(
          "pl_word(",
          PrintAddress(function_,
                       Operand(kRows, 0, row, term + (square / 2 * kLines))),
          ")"));
    }
    return Declare(absl::StrCat("{{", absl::StrJoin(words, ", "), "}}"));
  }

  std::string Declare(const std::string& squares) const {
    const std::string name = function_.NewTemporary();
    function_.out().Line("pl_squares ", name, " = ", squares, ";");
    return name;
  }

 private:
  Scalar Factor(Side side) const {
    const Scalar& factor = update_.value.operands()[side];
    return factor.op() == ScalarOp::kCast ? factor.operands()[0] : factor;
  }

  c::Function& function_;
  const Tasklet update_;
  const std::vector<Dimension>& box_;
  const Symbol& thread_;
  const GpuInstruction& instruction_;
};

// Declares the fragments of 16 rows or columns from `first` on, and of one
// instruction's terms.
std::string LoadSquares(c::Function& function, const Product& product,
                        Side side, int64_t first, int64_t first_term) {
  const SymInt line = Mod(product.thread(), kLines);
  SymInt later_lines = Mod(FloorDiv(product.thread(), kLines), 2);
  SymInt later_terms = Mod(FloorDiv(product.thread(), 2 * kLines), 2);
  if (side == kColumns) std::swap(later_lines, later_terms);
  const bool is_transposed = product.IsTransposed(side);
  const Memlet start = product.Operand(
      side, FloorDiv(product.thread(), kWarpSize) * kWarpSize,
      first + later_lines * kLines + (is_transposed ? 0 : line),
      first_term + later_terms * (product.instruction().terms / 2) +
          (is_transposed ? line : 0));
  const std::string load =
      absl::StrCat("pl_load_squares<", is_transposed ? "true" : "false", ">(",
                   PrintAddress(function, start), ")");
  return product.Declare(product.instruction().operand == DType::kFloat32
                             ? absl::StrCat("pl_round_to_tf32(", load, ")")
                             : load);
}

void PrintForWarp(c::Function& function, const Product& product) {
  const GpuInstruction& instruction = product.instruction();
  for (int64_t term = 0; term < product.depth(); term += instruction.terms) {
    std::vector<std::string> rows;
    for (int64_t down = 0; down < product.Repeats(kRows); ++down) {
      rows.push_back(product.IsInRegisters(kRows)
                         ? product.Packed(down, term)
                         : LoadSquares(function, product, kRows,
                                       down * instruction.rows.size(), term));
    }
    std::string columns;
    for (int64_t across = 0; across < product.Repeats(kColumns); ++across) {
      if (across % 2 == 0) {
        columns = LoadSquares(function, product, kColumns,
                              across * instruction.columns.size(), term);
      }
      for (int64_t down = 0; down < std::ssize(rows); ++down) {
        function.out().Line("pl_mma_", instruction.spelling, "(",
                            product.Sums(down, 0, across), ", ",
                            product.Sums(down, 1, across), ", ", rows[down],
                            ", ", columns, ".words + ", across % 2 * 2, ");");
      }
    }
  }
}

// Its asm statement names each register, so there is one for each width.
std::string DefineWgmma(c::Prelude& prelude, const Product& product) {
  const std::string_view type = product.instruction().spelling;
  const int64_t registers = 4 * product.Repeats(kColumns);
  const bool is_held = product.IsInRegisters(kRows);
  const int rows_transposed = product.IsTransposed(kRows) ? 1 : 0;
  const int columns_transposed = product.IsTransposed(kColumns) ? 1 : 0;
  const std::string name =
      absl::Substitute("pl_wgmma_$0<$1, $2, $3>", type, 2 * registers,
                       rows_transposed, columns_transposed);
  prelude.Define(name + (is_held ? "held" : ""), [&] {
    std::vector<std::string> numbers;
    std::vector<std::string> sums;
    for (int64_t i = 0; i < registers; ++i) {
      numbers.push_back(absl::StrCat("%", i));
      sums.push_back(absl::StrCat("\"+f\"(", i % 4 < 2 ? "upper[" : "lower[",
                                  (i / 4 * 2) + (i % 2), "])"));
    }
    const int64_t a = registers + 1;
    return absl::Substitute(
        R"(#ifdef __CUDACC__
template <>
__device__ __forceinline__ void $0(float* upper, float* lower, $1 a, uint64_t b) {
  asm volatile("{.reg .pred p; setp.ne.b32 p, 1, 0;"
               "wgmma.mma_async.sync.aligned.m64n$2k16.f32.$3.$3 {$4}, $5, %$6, p, 1, 1, $7;}"
               : $8
               : "l"(b), $9
               : "memory");
}
#endif

)",
        name, is_held ? "pl_squares" : "uint64_t", 2 * registers, type,
        absl::StrJoin(numbers, ", "),
        is_held
            ? absl::Substitute("{%$0, %$1, %$2, %$3}", a, a + 1, a + 2, a + 3)
            : absl::StrCat("%", a),
        registers,
        is_held ? absl::StrCat(columns_transposed)
                : absl::StrCat(rows_transposed, ", ", columns_transposed),
        absl::StrJoin(sums, ", "), is_held ? "PL_WORDS(a)" : R"("l"(a))");
  });
  return name;
}

std::string Descriptor(c::Function& function, const Product& product, Side side,
                       int64_t first, int64_t term) {
  const Container& stage = product.ContainerOf(side);
  const int64_t next_lines = product.IsTransposed(side)
                                 ? Typical(stage.shape[2]) * LineBytesOf(stage)
                                 : 0;
  const int64_t group = kWarpsOfGroup * kWarpSize;
  const Memlet start = product.Operand(
      side, FloorDiv(product.thread(), group) * group, first, term);
  return absl::StrCat("pl_describe<", LineBytesOf(stage), ">(",
                      PrintPlainAddress(function, start), ", ", next_lines,
                      ")");
}

void PrintForGroup(c::Function& function, const Product& product) {
  const GpuInstruction& instruction = product.instruction();
  const std::string wgmma = DefineWgmma(function.prelude(), product);
  c::Writer& out = function.out();
  // No register of an instruction may be written once the first has started.
  std::vector<std::string> calls;
  for (int64_t term = 0; term < product.depth(); term += instruction.terms) {
    for (int64_t down = 0; down < product.Repeats(kRows); ++down) {
      std::string rows;
      if (product.IsInRegisters(kRows)) {
        rows = product.Packed(down, term);
        out.Line("pl_pin(", rows, ".words);");
      } else {
        rows = Descriptor(function, product, kRows,
                          down * instruction.rows.size(), term);
      }
      calls.push_back(
          absl::StrCat(wgmma, "(", product.Sums(down, 0, 0), ", ",
                       product.Sums(down, 1, 0), ", ", rows, ", ",
                       Descriptor(function, product, kColumns, 0, term), ");"));
    }
  }
  out.Line("pl_pin(", function.NameOf(product.sums()), ");");
  out.Line("pl_begin_products();");
  for (const std::string& call : calls) out.Line(call);
  out.Line("pl_end_products();");
}

}  // namespace

void TensorCores::PrintProduct(const Map& map, const Symbol& thread,
                               const Bindings& bindings) {
  function_.prelude().Define(
      "pl_squares", [] { return absl::StrCat(kTensorCoresCuh, "\n"); });
  const Product product(function_, map, thread, bindings);
  if (!product.instruction().is_of_group()) {
    return PrintForWarp(function_, product);
  }
  PrintForGroup(function_, product);
  running_sums_.push_back(product.sums());
}

void TensorCores::PrintWait(int64_t running) {
  function_.out().Line("pl_wait_for_products<", running, ">();");
  if (running > 0) return;
  for (const ContainerId id : std::exchange(running_sums_, {})) {
    function_.out().Line("pl_pin(", function_.NameOf(id), ");");
  }
}

}  // namespace polyloom::cuda
