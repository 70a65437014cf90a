#include "passes/contraction/tile_reductions.h"

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "passes/analysis/kernel_memo.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "passes/contraction/reduction_ends.h"
#include "passes/contraction/schedule.h"

namespace polyloom {
namespace {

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
    const std::optional<Contraction> contraction =
        MatchContraction(sdfg_, update, options_.target);
    if (!contraction) return;
    absl::StatusOr<Body> kernel =
        memo_.Schedule(sdfg_, {start, update, finish}, {}, [&] {
          return ScheduleContraction(sdfg_, *contraction, {start, finish},
                                     options_);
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
