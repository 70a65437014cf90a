#include "passes/schedule/tile_reductions.h"

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "passes/access_pattern.h"
#include "passes/kernel_memo.h"
#include "passes/nest.h"
#include "passes/schedule/reduction_ends.h"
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
    const std::optional<Scalar> first_value =
        FirstValue(sdfg_, usage_, *update, position);
    const std::optional<Dimension> column =
        ChooseColumn(sdfg_, *update, options_.target);
    if (!first_value || !column) return;

    Memlet result = update->tasklet.output;
    result.reduction.reset();
    const auto over_results = [&](const Scalar& value) {
      return Nest{update->Kept(), {result, value}, update->location};
    };
    const std::optional<Nest> epilogue =
        Epilogue(sdfg_, usage_, edits_, *update, position);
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
