#include "passes/contraction/tile_reductions.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "passes/analysis/access_pattern.h"
#include "passes/analysis/kernel_memo.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "passes/contraction/reduction_ends.h"
#include "passes/contraction/schedule.h"
#include "passes/graph/inline_producers.h"

namespace polyloom {
namespace {

constexpr size_t kLongestPrologue = 12;

bool IsShortFormula(const Scalar& value) {
  const std::vector<Scalar> parts = PostOrder(value);
  return parts.size() <= kLongestPrologue &&
         std::ranges::all_of(parts, [](const Scalar& part) {
           return part.op() < ScalarOp::kDiv || part.op() >= ScalarOp::kNot;
         });
}

class ReductionTiler {
 public:
  ReductionTiler(Sdfg& sdfg, const ScheduleOptions& options)
      : sdfg_(sdfg), options_(options), usage_(sdfg), edits_(sdfg) {}

  // Backwards, so that a nest that reads two reductions goes to the later one.
  void Run() && {
    for (size_t position = sdfg_.body.size(); position-- > 0;) Tile(position);
    std::move(edits_).Apply();
  }

 private:
  void Tile(size_t position) {
    std::optional<WholeReduction> whole =
        FindWholeReduction(sdfg_, usage_, edits_, position);
    if (!whole) return;
    auto& [start, update, finish] = whole->nests;
    std::optional<Contraction> contraction =
        MatchContraction(sdfg_, update, options_.target);
    if (!contraction || IsOnePassOfSeveral(*contraction)) return;
    if (BranchesOnLanes(sdfg_, finish, contraction->column)) {
      const Memlet& result = start.tasklet.output;
      finish = start;
      finish.tasklet.value =
          Scalar::Read(result, sdfg_[result.container].dtype);
      whole->finish = position;
    }
    const std::optional<size_t> prologue =
        FusePrologue(*contraction, whole->finish);
    update = contraction->update;
    absl::StatusOr<Body> kernel =
        memo_.Schedule(sdfg_, {start, update, finish}, {}, [&] {
          return ScheduleContraction(sdfg_, *contraction, {start, finish},
                                     options_);
        });
    if (!kernel.ok())
      return options_.remarks.Refused(update.location, kernel.status());
    whole->Replace(edits_, *std::move(kernel));
    if (!prologue) return;
    edits_.Erase(*prologue);
    options_.remarks.Done(Topic::kMoved, sdfg_.body[*prologue].location,
                          "computed while ", update.location, " reads it");
  }

  // Whether it weighs and sums the rows of a matrix that other nests read too,
  // as in the gradient of a norm. Their fused kernel reads each row just once.
  bool IsOnePassOfSeveral(const Contraction& contraction) const {
    if (!contraction.is_product || !contraction.rows.empty()) return false;
    const Scalar matrix = contraction.FindOperands().of_column.front();
    return !IsConstant(sdfg_, matrix) &&
           !IsContiguous(sdfg_, matrix, contraction.column) &&
           std::ranges::any_of(ReadsOf(matrix), [&](const Memlet& read) {
             return usage_.Readers(read.container).size() > 1;
           });
  }

  // A short formula that only makes the columns' operand, such as a cast or a
  // scaling of weights, becomes that operand. Returns its position.
  std::optional<size_t> FusePrologue(Contraction& contraction,
                                     size_t position) const {
    const std::vector<Scalar> operands = contraction.FindOperands().of_column;
    if (!contraction.is_product || operands.size() != 1 ||
        operands[0].op() != ScalarOp::kRead) {
      return std::nullopt;
    }
    const Memlet& read = operands[0].memlet();
    const Container& stored = sdfg_[read.container];
    const Usage::Positions& writers = usage_.Writers(read.container);
    if (stored.role != Role::kTemporary || writers.size() != 1 ||
        usage_.Readers(read.container).size() != 1 ||
        std::ranges::count(contraction.update.Reads(), read.container,
                           &Memlet::container) != 1 ||
        ElementsTouched(contraction.update, read) >
            Typical(Product(stored.shape))) {
      return std::nullopt;
    }
    const size_t writer = *writers.begin();
    const std::optional<Nest> producer = AsNest(sdfg_.body[writer]);
    if (!producer || producer->IsReduction() ||
        !CoversOutput(sdfg_, *producer) ||
        !IsShortFormula(producer->tasklet.value) ||
        !usage_.CanDelay(sdfg_.body[writer], writer, position)) {
      return std::nullopt;
    }
    // A producer that changes the layout is there for that.
    const Scalar operand = Recompute(*producer, read);
    for (const Dimension& dimension : contraction.update.dimensions) {
      if (Stride(sdfg_, read, dimension) == 1 &&
          !IsContiguous(sdfg_, operand, dimension)) {
        return std::nullopt;
      }
    }
    Contraction fused = contraction;
    ReplaceRead(fused.update, read, operand);
    if (fused.FindOperands().of_column != std::vector{operand})
      return std::nullopt;
    contraction = std::move(fused);
    return writer;
  }

  Sdfg& sdfg_;
  const ScheduleOptions& options_;
  const Usage usage_;
  BodyEdits edits_;
  KernelMemo memo_{options_.remarks};
};

}  // namespace

void TileReductions(Sdfg& sdfg, const ScheduleOptions& options) {
  ReductionTiler(sdfg, options).Run();
}

}  // namespace polyloom
