#include "passes/cpu/schedule_bodies.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "passes/fusion/subprogram.h"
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

// Only the top level gives sizes to temporaries. Those from `first` on may have
// taken theirs from `outer`, or from a let of `body`.
bool HasVaryingTemporary(const Sdfg& sdfg, size_t first,
                         std::vector<Symbol> outer, const Body& body) {
  for (const Node& node : body) {
    if (const auto* let = node.As<Let>()) outer.push_back(let->symbol);
  }
  for (size_t i = first; i < sdfg.containers().size(); ++i) {
    for (const SymInt& size : sdfg.containers()[i].shape) {
      if (std::ranges::any_of(outer, [&](const Symbol& symbol) {
            return Uses(size, symbol.name);
          })) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

absl::Status ScheduleBodies(Sdfg& sdfg, const ScheduleOptions& options,
                            absl::FunctionRef<absl::Status(Sdfg&)> schedule) {
  const Usage usage(sdfg);
  for (size_t position = 0; position < sdfg.body.size(); ++position) {
    Node& node = sdfg.body[position];
    if (node.As<Map>() != nullptr || !HasNests(node)) continue;
    std::vector<Symbol> outer;
    int64_t steps = 1;
    if (const auto* loop = node.As<Loop>()) {
      outer = {loop->iterator};
      steps = Typical(CeilDiv(loop->end - loop->begin, loop->step));
    }
    for (Body* body : BodiesOf(node)) {
      Body taken = std::exchange(*body, {});
      const std::vector<ContainerId> scratch =
          ScratchOf(sdfg, usage, position, taken);
      const size_t first_new = sdfg.containers().size();
      const size_t mark = options.remarks.Mark();
      ASSIGN_OR_RETURN(*body,
                       RewriteAsProgram(sdfg, taken, outer, scratch, schedule));
      std::vector<Remark> said = options.remarks.TakeSince(mark);
      if (HasVaryingTemporary(sdfg, first_new, outer, taken)) {
        options.remarks.Refused(
            node.location, Unsupported("its schedule needs memory of a size "
                                       "that is known only inside it"));
        *body = std::move(taken);
        continue;
      }
      for (Remark& remark : said) {
        remark.runs *= static_cast<double>(steps);
        options.remarks.Add(std::move(remark));
      }
    }
  }
  // Drops the weights that have been packed.
  BodyEdits(sdfg).Apply();
  return absl::OkStatus();
}

}  // namespace polyloom
