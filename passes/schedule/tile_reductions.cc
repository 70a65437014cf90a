#include "passes/schedule/tile_reductions.h"

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "passes/access_pattern.h"
#include "passes/kernel_memo.h"
#include "passes/nest.h"
#include "passes/polyhedral/alignment.h"
#include "passes/schedule/register_tile.h"
#include "passes/usage.h"

namespace polyloom {
namespace {

// The kept dimension to vectorize along, unless a reduced one suits better.
std::optional<Dimension> ChooseColumn(const Sdfg& sdfg, const Nest& update,
                                      const Target& target) {
  if (const auto contraction = MatchContraction(sdfg, update, target)) {
    return contraction->column;
  }
  std::optional<Dimension> column =
      ChooseVectorDimension(sdfg, update, target, /*can_pack=*/true);
  if (!column || !Contains(update.Kept(), *column)) return std::nullopt;
  return column;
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
    const std::optional<Nest> update = AsNest(sdfg_.body[position]);
    if (!update || !update->IsReduction() || !CoversOutput(sdfg_, *update)) {
      return;
    }
    const std::optional<Scalar> first_value = FirstValue(*update, position);
    const std::optional<Dimension> column =
        ChooseColumn(sdfg_, *update, options_.target);
    if (!first_value || !column) return;

    Memlet result = update->tasklet.output;
    result.reduction.reset();
    const auto over_results = [&](const Scalar& value) {
      return Nest{update->Kept(), {result, value}, update->location};
    };
    const std::optional<Nest> epilogue = Epilogue(*update, position);
    const Reduction whole = {over_results(*first_value), *update,
                             epilogue.value_or(over_results(
                                 Scalar::Read(result, first_value->dtype())))};
    absl::StatusOr<Body> kernel = memo_.Schedule(
        sdfg_, {whole.start, whole.update, whole.finish}, {},
        [&] { return TileInRegisters(sdfg_, whole, *column, options_); });
    if (!kernel.ok()) {
      options_.refused(update->location, kernel.status());
      return;
    }
    edits_.Erase(*usage_.Writers(result.container).begin());
    edits_.Erase(position);
    edits_.Replace(
        epilogue ? *usage_.Readers(result.container).begin() : position,
        *std::move(kernel));
  }

  // The literal that all results start from, if one fill and `update` are all
  // that touches them up to `position`.
  std::optional<Scalar> FirstValue(const Nest& update, size_t position) const {
    const ContainerId result = update.tasklet.output.container;
    const Usage::Positions& writers = usage_.Writers(result);
    const Usage::Positions& readers = usage_.Readers(result);
    if (writers.size() != 2 || *writers.rbegin() != position ||
        (!readers.empty() && *readers.begin() <= position)) {
      return std::nullopt;
    }
    const std::optional<Nest> fill = AsNest(sdfg_.body[*writers.begin()]);
    if (!fill || fill->IsReduction() || !CoversOutput(sdfg_, *fill) ||
        fill->tasklet.value.op() != ScalarOp::kLiteral) {
      return std::nullopt;
    }
    return fill->tasklet.value;
  }

  // The only reader of the results, over the dimensions of `update`.
  std::optional<Nest> Epilogue(const Nest& update, size_t position) const {
    const ContainerId result = update.tasklet.output.container;
    const Usage::Positions& readers = usage_.Readers(result);
    if (sdfg_[result].role != Role::kTemporary || readers.size() != 1) {
      return std::nullopt;
    }
    const size_t reader = *readers.begin();
    const std::optional<Nest> consumer = AsNest(sdfg_.body[reader]);
    if (!consumer || consumer->IsReduction() || edits_.IsErased(reader) ||
        !usage_.CanDelay(sdfg_.body[position], position, reader)) {
      return std::nullopt;
    }
    std::vector<Memlet> reads = consumer->Reads();
    std::erase_if(reads,
                  [&](const Memlet& read) { return read.container != result; });
    if (reads.size() != 1) return std::nullopt;
    absl::StatusOr<Nest> aligned = AlignToProducer(update, *consumer, reads[0]);
    if (!aligned.ok()) return std::nullopt;
    return *std::move(aligned);
  }

  Sdfg& sdfg_;
  const ScheduleOptions& options_;
  const Usage usage_;
  BodyEdits edits_;
  KernelMemo memo_;
};

}  // namespace

void TileReductions(Sdfg& sdfg, const ScheduleOptions& options) {
  ReductionTiler(sdfg, options).Run();
}

}  // namespace polyloom
