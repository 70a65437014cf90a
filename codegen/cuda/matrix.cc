#include "codegen/cuda/matrix.h"

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codegen/c/index.h"
#include "codegen/cuda/matrix_cuh.h"
#include "sdfg/traverse.h"
#include "targets/gpu.h"

namespace polyloom::cuda {
namespace {

// A warp loads four squares of this side at a time. Each lane gives the address
// of one line.
constexpr int64_t kSide = 8;

class MatrixPrinter {
 public:
  MatrixPrinter(c::Function& function, const Map& map, const Symbol& thread,
                const Bindings& bindings)
      : function_(function),
        update_(
            Substitute(std::get<Tasklet>(map.body.front().content), bindings)),
        down_(map.dimensions[0]),
        across_(map.dimensions[1]),
        slot_(map.dimensions[2]),
        term_(map.dimensions[3]),
        thread_(thread),
        line_(Mod(thread, kSide)),
        square_(Mod(FloorDiv(thread, kSide), 4)) {}

  void Print() const {
    std::vector<std::string> columns;
    for (int64_t j = 0; j < Typical(across_.end); j += 2) {
      columns.push_back(LoadColumns(j));
    }
    const bool is_bfloat16 = Operand(0).dtype() == DType::kBfloat16;
    for (int64_t i = 0; i < Typical(down_.end); ++i) {
      const std::string rows = LoadRows(i);
      for (int64_t j = 0; j < Typical(across_.end); ++j) {
        function_.out().Line(is_bfloat16 ? "pl_mma_bf16(" : "pl_mma_f16(",
                             Sums(i, j), ", ", rows, ", ", columns[j / 2],
                             ".words + ", j % 2 * 2, ");");
      }
    }
  }

 private:
  Scalar Operand(int side) const {
    return update_.value.operands()[side].operands()[0];
  }

  SymInt OffsetOf(const Memlet& memlet) const {
    return function_.sdfg()[memlet.container].Offset(memlet.subscripts);
  }

  bool IsAlongTerms(int side) const {
    return Coefficient(OffsetOf(Operand(side).memlet()), term_.iterator.name) ==
           1;
  }

  std::string Element(const Memlet& memlet, const Bindings& point) const {
    return absl::StrCat(
        function_.NameOf(memlet.container), "[",
        c::PrintIndex(function_, OffsetOf(Substitute(memlet, point))), "]");
  }

  // The point at which some lane of this warp takes a term of one result.
  Bindings Point(const SymInt& row, const SymInt& column,
                 const SymInt& term) const {
    return {{thread_.name, FloorDiv(thread_, kWarpSize) * kWarpSize +
                               MatrixInstruction::Lane(row, column)},
            {slot_.iterator.name, MatrixInstruction::Slot(row, column)},
            {term_.iterator.name, term}};
  }

  std::string Load(int side, const Bindings& point) const {
    const std::string name = function_.NewTemporary();
    function_.out().Line("const pl_squares ", name, " = pl_load_squares<",
                         IsAlongTerms(side) ? "false" : "true", ">(&",
                         Element(Operand(side).memlet(), point), ");");
    return name;
  }

  std::string LoadRows(int64_t repeat) const {
    const SymInt row = Mod(square_, 2) * kSide;
    const SymInt term = FloorDiv(square_, 2) * kSide;
    Bindings point = IsAlongTerms(0) ? Point(row + line_, 0, term)
                                     : Point(row, 0, term + line_);
    point[down_.iterator.name] = repeat;
    return Load(0, point);
  }

  // For two repeats.
  std::string LoadColumns(int64_t first) const {
    const SymInt term = Mod(square_, 2) * kSide;
    Bindings point =
        IsAlongTerms(1) ? Point(0, line_, term) : Point(0, 0, term + line_);
    point[across_.iterator.name] = first + FloorDiv(square_, 2);
    return Load(1, point);
  }

  std::string Sums(int64_t down, int64_t across) const {
    std::vector<std::string> sums;
    sums.reserve(MatrixInstruction::kSlots);
    for (int64_t slot = 0; slot < MatrixInstruction::kSlots; ++slot) {
      sums.push_back(Element(update_.output, {{down_.iterator.name, down},
                                              {across_.iterator.name, across},
                                              {slot_.iterator.name, slot}}));
    }
    return absl::StrJoin(sums, ", ");
  }

  c::Function& function_;
  const Tasklet update_;
  const Dimension& down_;
  const Dimension& across_;
  const Dimension& slot_;
  const Dimension& term_;
  const Symbol& thread_;
  const SymInt line_;
  const SymInt square_;
};

}  // namespace

void PrintMatrixProduct(c::Function& function, const Map& map,
                        const Symbol& thread, const Bindings& bindings) {
  function.prelude().Define("pl_squares",
                            [] { return absl::StrCat(kMatrixCuh, "\n"); });
  MatrixPrinter(function, map, thread, bindings).Print();
}

}  // namespace polyloom::cuda
