#include "passes/contraction/sums.h"

#include <cstdint>
#include <string>
#include <utility>

#include "passes/append.h"
#include "passes/contraction/pack.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// The blocks of `axis`, in steps of `unit`.
Axis InSteps(const Axis& axis, const std::string& stem, int64_t unit,
             bool is_vector) {
  Axis steps(axis.whole, stem, {axis.sizes.block, unit, unit, is_vector});
  steps.block = axis.block;
  steps.is_padded = true;
  return steps;
}

}  // namespace

Sums KeepSums(Sdfg& sdfg, const Ends& ends, const Dimensions& tasks,
              const Axis& rows, const Axis& columns, int64_t lanes,
              bool transposes) {
  const Memlet& result = ends.start.tasklet.output;
  Shape shape = ExtentsOf(Plain(tasks));
  for (const Axis* axis : {&rows, &columns}) {
    shape.push_back(CeilDiv(axis->tile.end * axis->sizes.tile, lanes) * lanes);
  }
  const ContainerId id = AddTemporary(sdfg, result.container, "sums", shape);
  const auto at = [&](const Axis& row, const Axis& column) {
    Memlet sums{id};
    for (const Dimension& task : Plain(tasks)) {
      sums.subscripts.emplace_back(task.iterator);
    }
    Append(sums.subscripts, {row.InBlock(), column.InBlock()});
    return sums;
  };
  // Its vectors lie along `inner`.
  const auto over = [&](const Axis& outer, const Axis& inner, Tasklet tasklet,
                        const Predicate& mask, const SourceLocation& location) {
    const Dimensions places = {outer.place, inner.place};
    return PlannedNest{
        {Plain(Joined({tasks, {outer.tile, inner.tile}, places})),
         std::move(tasklet), location, outer.Domain() && inner.Domain()},
        Around({outer.tile}, SetApart(ForAll(mask, places),
                                      Around(Joined({{inner.tile}, places}),
                                             LoopPlan::Run(0))))};
  };
  const Axis lines = InSteps(rows, "line", 1, false);
  const Axis vectors = InSteps(columns, "vector", lanes, true);
  const Axis row = transposes ? InSteps(rows, "line", lanes, true) : lines;
  const Axis column = InSteps(columns, "vector", lanes, !transposes);

  Nest finish = ends.finish;
  ReplaceRead(finish, result, Scalar::Read(at(row, column), sdfg[id].dtype));
  Tasklet store = Substitute(finish.tasklet,
                             {{row.whole.iterator.name, row.Index()},
                              {column.whole.iterator.name, column.Index()}});
  const Predicate mask =
      column.Exists() && (transposes ? row.Exists() : Predicate());
  store.value = Padded(store.value, mask, Padding::kZero);
  store.output.predicate = store.output.predicate && mask;
  return {at(rows, columns),
          over(lines, vectors, {at(lines, vectors), ends.start.tasklet.value},
               {}, ends.start.location),
          over(transposes ? column : row, transposes ? row : column, store,
               mask, finish.location)};
}

}  // namespace polyloom
