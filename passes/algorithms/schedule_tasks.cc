#include "passes/algorithms/schedule_tasks.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "passes/analysis/bounds.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/sources.h"
#include "passes/append.h"
#include "passes/fusion/subprogram.h"
#include "passes/polyhedral/conflicts.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

constexpr int64_t kBeyondAnySize = int64_t{1} << 48;

using Counts = absl::flat_hash_map<ContainerId, int>;

Counts CountMemlets(const Body& body) {
  Counts counts;
  for (const Node& node : body) {
    ForEachMemlet(node, [&](const Memlet& memlet, Access) {
      ++counts[memlet.container];
    });
  }
  return counts;
}

Dimension ValuesOf(const Let& let) {
  return {let.symbol, 0, std::min(let.symbol.range.max, kBeyondAnySize) + 1};
}

// Adds the nests that store results, over all tasks. `outer` has a dimension
// for each iterator and let around `body`.
void CollectStores(const ops::Tasks& tasks, const Body& body, Dimensions outer,
                   std::vector<Nest>& stores) {
  for (const Node& node : body) {
    if (const auto* let = node.As<Let>()) {
      outer.push_back(ValuesOf(*let));
    } else if (const auto* loop = node.As<Loop>()) {
      Dimensions inner = outer;
      inner.push_back({loop->iterator, loop->begin, loop->end});
      CollectStores(tasks, loop->body, std::move(inner), stores);
    } else if (const auto* map = node.As<Map>()) {
      Nest nest{outer, *map->body.front().As<Tasklet>()};
      Append(nest.dimensions, map->dimensions);
      if (std::ranges::count(tasks.scratch, nest.tasklet.output.container) ==
          0) {
        stores.push_back(std::move(nest));
      }
    }
  }
}

class TaskScheduler {
 public:
  TaskScheduler(Sdfg& sdfg, ops::Tasks tasks, const ScheduleOptions& options)
      : sdfg_(sdfg),
        tasks_(std::move(tasks)),
        options_(options),
        counts_(CountMemlets(tasks_.body)) {}

  absl::StatusOr<Node> Run(Schedule threads) && {
    ASSIGN_OR_RETURN(Body body,
                     ScheduleBody(std::move(tasks_.body), tasks_.dimensions));
    Node kernel = MapNode({}, std::move(body));
    std::vector<ContainerId> locals;
    for (const ContainerId id : ContainersOf(kernel)) {
      if (!IsScratch(id) || sdfg_[id].role != Role::kTemporary) continue;
      if (MakeLocal(sdfg_[id])) {
        locals.push_back(id);
      } else {
        RETURN_IF_ERROR(GiveEachTaskASlice(id, kernel));
      }
    }
    for (Dimension& task : tasks_.dimensions) task.schedule = threads;
    for (const SourceLocation& location : SourcesOf(kernel)) {
      if (IsThreaded(threads)) {
        options_.remarks.Done(Topic::kParallel, location,
                              TypicalCount(tasks_.dimensions),
                              " tasks for the threads");
      } else {
        options_.remarks.Missed(Topic::kParallel, location,
                                "too little work for threads");
      }
    }
    return MapNode(tasks_.dimensions, std::move(kernel.As<Map>()->body),
                   std::move(locals));
  }

 private:
  // That includes what the schedules have added.
  bool IsScratch(ContainerId id) const {
    return !counts_.contains(id) || std::ranges::count(tasks_.scratch, id) > 0;
  }

  // `outer` has a dimension for each iterator and let around `body`.
  absl::StatusOr<Body> ScheduleBody(Body body, Dimensions outer) {
    Body scheduled;
    for (auto next = body.begin(); next != body.end();) {
      const auto end = std::find_if_not(
          next, body.end(), [](const Node& node) { return node.As<Map>(); });
      if (end != next) {
        ASSIGN_OR_RETURN(Node run, ScheduleRun({next, end}, outer));
        scheduled.push_back(std::move(run));
        next = end;
        continue;
      }
      if (const auto* let = next->As<Let>()) {
        outer.push_back(ValuesOf(*let));
        lets_.push_back(outer.back());
      } else if (auto* loop = next->As<Loop>()) {
        Dimensions inner = outer;
        inner.push_back({loop->iterator, loop->begin, loop->end});
        ASSIGN_OR_RETURN(loop->body,
                         ScheduleBody(std::move(loop->body), std::move(inner)));
      }
      scheduled.push_back(std::move(*next++));
    }
    return scheduled;
  }

  absl::StatusOr<Node> ScheduleRun(Body nests, const Dimensions& outer) {
    std::vector<ContainerId> own;
    for (const auto& [id, count] : CountMemlets(nests)) {
      if (IsScratch(id) && count == counts_.at(id)) own.push_back(id);
    }
    std::vector<Symbol> symbols;
    for (const Dimension& dimension : outer) {
      symbols.push_back(dimension.iterator);
    }
    return ScheduleSubprogram(sdfg_, std::move(nests), symbols, own, options_);
  }

  absl::Status GiveEachTaskASlice(ContainerId id, Node& kernel) {
    Container& container = sdfg_[id];
    for (SymInt& size : container.shape) {
      if (!IsQuasiAffine(size, lets_)) {
        return Unsupported(container.name, " has no largest size");
      }
      size = UpperBound(size, lets_);
    }
    const Shape extents = ExtentsOf(tasks_.dimensions);
    container.shape.insert(container.shape.begin(), extents.begin(),
                           extents.end());
    Indices task;
    for (const Dimension& dimension : tasks_.dimensions) {
      task.emplace_back(dimension.iterator);
    }
    EditEachMemlet(kernel, [&](Memlet& memlet, Access) {
      if (memlet.container != id) return;
      memlet.subscripts.insert(memlet.subscripts.begin(), task.begin(),
                               task.end());
    });
    return absl::OkStatus();
  }

  Sdfg& sdfg_;
  ops::Tasks tasks_;
  const ScheduleOptions& options_;
  const Counts counts_;
  Dimensions lets_;
};

}  // namespace

// A task reads no result but through a nest that also stores to it.
absl::Status CheckIndependence(const Sdfg& sdfg, const ops::Tasks& tasks) {
  std::vector<Nest> stores;
  CollectStores(tasks, tasks.body, tasks.dimensions, stores);
  for (size_t depth = 0; depth < tasks.dimensions.size(); ++depth) {
    for (const Nest& a : stores) {
      for (const Nest& b : stores) {
        ASSIGN_OR_RETURN(const auto conflicts, FindConflicts(a, b, depth));
        if (conflicts.empty()) continue;
        return Invalid("two tasks may meet in ",
                       sdfg[conflicts.front().earlier.container].name);
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Node> ScheduleTasks(Sdfg& sdfg, ops::Tasks tasks,
                                   Schedule threads,
                                   const ScheduleOptions& options) {
  return TaskScheduler(sdfg, std::move(tasks), options).Run(threads);
}

}  // namespace polyloom
