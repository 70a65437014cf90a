#include "passes/contraction/tile_reductions.h"

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "passes/analysis/access_pattern.h"
#include "passes/analysis/kernel_memo.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "passes/contraction/reduction_ends.h"
#include "passes/contraction/register_tile.h"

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
    const std::optional<WholeReduction> whole =
        FindWholeReduction(sdfg_, usage_, edits_, position);
    if (!whole) return;
    const auto& [start, update, finish] = whole->nests;
    const std::optional<Dimension> column =
        ChooseColumn(sdfg_, update, options_.target);
    if (!column) return;
    absl::StatusOr<Body> kernel =
        memo_.Schedule(sdfg_, {start, update, finish}, {}, [&] {
          return TileInRegisters(sdfg_, whole->nests, *column, options_);
        });
    if (!kernel.ok())
      return options_.remarks.Refused(update.location, kernel.status());
    whole->Replace(edits_, *std::move(kernel));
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
