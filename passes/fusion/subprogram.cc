#include "passes/fusion/subprogram.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "passes/analysis/nest.h"
#include "passes/contraction/tile_reductions.h"
#include "passes/fusion/fuse_nests.h"
#include "passes/graph/fold_constants.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

constexpr int64_t kMostLocalBytes = int64_t{64} << 20;

// Replaces each container of `body` by its one `counterpart`.
void Redirect(Body& body,
              absl::FunctionRef<ContainerId(ContainerId)> counterpart) {
  absl::flat_hash_map<ContainerId, ContainerId> known;
  const auto redirect = [&](ContainerId& id) {
    if (!known.contains(id)) known[id] = counterpart(id);
    id = known[id];
  };
  for (Node& root : body) {
    EditEachMemlet(root,
                   [&](Memlet& memlet, Access) { redirect(memlet.container); });
    EditEachNode(root, [&](Node& node) {
      if (Map* map = node.As<Map>()) {
        std::ranges::for_each(map->locals, redirect);
      }
    });
  }
}

void TakeOffThreads(Node& node) {
  Map* map = node.As<Map>();
  if (map == nullptr) return;
  for (Dimension& dimension : map->dimensions) {
    if (IsThreaded(dimension.schedule)) {
      dimension.schedule = Schedule::kSequential;
    }
  }
}

// Passes may drop a constant or a local, and give its name to a new container.
bool IsCopy(const Sdfg& part, ContainerId id, const Sdfg& sdfg,
            ContainerId original) {
  const Container& copy = part[id];
  const Container& container = sdfg[original];
  if (copy.role == Role::kInOut) return true;
  return copy.role == container.role && copy.dtype == container.dtype &&
         copy.shape == container.shape &&
         (copy.role != Role::kConstant ||
          part.ArrayOf(id) == sdfg.ArrayOf(original));
}

}  // namespace

absl::StatusOr<Body> RewriteAsProgram(
    Sdfg& sdfg, Body body, absl::Span<const Symbol> outer,
    absl::Span<const ContainerId> scratch,
    absl::FunctionRef<absl::Status(Sdfg&)> passes) {
  Sdfg part;
  part.symbols = sdfg.symbols;
  part.symbols.insert(part.symbols.end(), outer.begin(), outer.end());
  Node whole = MapNode({}, std::move(body));
  for (const Symbol& symbol : FreeSymbols(whole)) {
    if (std::ranges::count(part.symbols, symbol.name, &Symbol::name) == 0) {
      part.symbols.push_back(symbol);
    }
  }
  part.body = std::move(whole.As<Map>()->body);
  // A constant of which each run reads another part cannot be packed ahead.
  absl::flat_hash_set<ContainerId> varying;
  for (const Node& node : part.body) {
    ForEachMemlet(node, [&](const Memlet& memlet, Access) {
      for (const SymInt& subscript : memlet.subscripts) {
        for (const Symbol& symbol : outer) {
          if (Uses(subscript, symbol.name)) varying.insert(memlet.container);
        }
      }
    });
  }
  // Passes renumber containers, but keep their names.
  absl::flat_hash_map<std::string, ContainerId> shared;
  Redirect(part.body, [&](ContainerId id) {
    Container container = sdfg[id];
    if (container.role == Role::kConstant && !varying.contains(id)) {
      const ContainerId copy = part.AddConstant(
          container.name, sdfg.ArrayOf(id), container.location);
      shared[part[copy].name] = id;
      return copy;
    }
    if (std::ranges::count(scratch, id) > 0) return part.Add(container);
    if (container.role != Role::kLocal) container.role = Role::kInOut;
    container.constant.reset();
    const ContainerId copy = part.Add(std::move(container));
    shared[part[copy].name] = id;
    return copy;
  });

  RETURN_IF_ERROR(passes(part));

  Redirect(part.body, [&](ContainerId id) {
    const Container& container = part[id];
    const auto original = shared.find(container.name);
    if (original != shared.end() && IsCopy(part, id, sdfg, original->second)) {
      return original->second;
    }
    return container.role == Role::kConstant
               ? sdfg.AddConstant(container.name, part.ArrayOf(id),
                                  container.location)
               : sdfg.Add(container);
  });
  return std::move(part.body);
}

bool MakeLocal(Container& container) {
  if (container.ByteCount().Bounds().max > kMostLocalBytes) return false;
  container.role = Role::kLocal;
  for (SymInt& size : container.shape) size = size.Bounds().max;
  return true;
}

absl::StatusOr<Node> ScheduleSubprogram(Sdfg& sdfg, Body nests,
                                        absl::Span<const Symbol> outer,
                                        absl::Span<const ContainerId> scratch,
                                        const ScheduleOptions& options) {
  const size_t first_new = sdfg.containers().size();
  const auto schedule = [&](Sdfg& part) -> absl::Status {
    TileReductions(part, options);
    RETURN_IF_ERROR(FoldConstants(part));
    FuseNests(part, options);
    return absl::OkStatus();
  };
  const size_t mark = options.remarks.Mark();
  ASSIGN_OR_RETURN(Body body, RewriteAsProgram(sdfg, std::move(nests), outer,
                                               scratch, schedule));
  std::vector<ContainerId> locals;
  for (size_t i = first_new; i < sdfg.containers().size(); ++i) {
    const auto id = static_cast<ContainerId>(i);
    if (sdfg[id].role == Role::kTemporary && MakeLocal(sdfg[id])) {
      locals.push_back(id);
    }
  }
  for (Node& node : body) EditEachNode(node, TakeOffThreads);
  // Threads are the caller's business, and so is how often all this runs.
  for (Remark& remark : options.remarks.TakeSince(mark)) {
    remark.runs = 0;
    if (remark.topic != Topic::kParallel) options.remarks.Add(remark);
  }
  return MapNode({}, std::move(body), std::move(locals));
}

}  // namespace polyloom
