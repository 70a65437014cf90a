#include "passes/schedule/schedule_bodies.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "passes/graph/choose_layouts.h"
#include "passes/graph/fold_constants.h"
#include "passes/graph/inline_producers.h"
#include "passes/graph/pad_containers.h"
#include "passes/nest.h"
#include "passes/schedule/fuse_nests.h"
#include "passes/schedule/parallelize_maps.h"
#include "passes/schedule/subprogram.h"
#include "passes/schedule/tile_reductions.h"
#include "passes/transforms/reindex.h"
#include "passes/usage.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

bool HasNests(const Node& node) {
  return node.As<Map>() != nullptr
             ? AsNest(node).has_value()
             : std::ranges::any_of(BodiesOf(node), [](const Body* body) {
                 return std::ranges::any_of(*body, HasNests);
               });
}

// The temporaries that `body` writes whole before it uses them, and that
// nothing else uses. It has been taken out of the node at `position`.
std::vector<ContainerId> ScratchOf(const Sdfg& sdfg, const Usage& usage,
                                   size_t position, const Body& body) {
  const std::vector<ContainerId> around = ContainersOf(sdfg.body[position]);
  absl::flat_hash_set<ContainerId> seen(around.begin(), around.end());
  const auto is_here = [&](size_t user) { return user == position; };
  std::vector<ContainerId> scratch;
  for (const Node& node : body) {
    for (const ContainerId id : ContainersOf(node, Access::kRead)) {
      seen.insert(id);
    }
    const std::optional<Nest> nest = AsNest(node);
    for (const ContainerId id : ContainersOf(node, Access::kWrite)) {
      if (seen.insert(id).second && sdfg[id].role == Role::kTemporary && nest &&
          !nest->IsReduction() && CoversOutput(sdfg, *nest) &&
          std::ranges::all_of(usage.Readers(id), is_here) &&
          std::ranges::all_of(usage.Writers(id), is_here)) {
        scratch.push_back(id);
      }
    }
  }
  return scratch;
}

absl::Status ScheduleProgram(Sdfg& sdfg, const ScheduleOptions& options) {
  InlineProducers(sdfg);
  SplitAtDivisions(sdfg);
  PadContainers(sdfg);
  ChooseLayouts(sdfg, options.target);
  ParallelizeMaps(sdfg);
  RETURN_IF_ERROR(ScheduleBodies(sdfg, options));
  TileReductions(sdfg, options);
  RETURN_IF_ERROR(FoldConstants(sdfg));
  FuseNests(sdfg, options);
  return absl::OkStatus();
}

}  // namespace

absl::Status ScheduleBodies(Sdfg& sdfg, const ScheduleOptions& options) {
  const Usage usage(sdfg);
  const auto schedule = [&](Sdfg& part) {
    return ScheduleProgram(part, options);
  };
  for (size_t position = 0; position < sdfg.body.size(); ++position) {
    Node& node = sdfg.body[position];
    if (node.As<Map>() != nullptr || !HasNests(node)) continue;
    std::vector<Symbol> outer;
    if (const auto* loop = node.As<Loop>()) outer = {loop->iterator};
    for (Body* body : BodiesOf(node)) {
      Body taken = std::exchange(*body, {});
      const std::vector<ContainerId> scratch =
          ScratchOf(sdfg, usage, position, taken);
      ASSIGN_OR_RETURN(*body, RewriteAsProgram(sdfg, std::move(taken), outer,
                                               scratch, schedule));
    }
  }
  // Drops the weights that have been packed.
  BodyEdits(sdfg).Apply();
  return absl::OkStatus();
}

}  // namespace polyloom
