#include "passes/contraction/sums.h"

#include <cstdint>
#include <string>
#include <utility>

#include "passes/append.h"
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
              bool transposes, Padding padding) {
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
  // Runs `nest` on a block, in vectors along `inner`.
  const auto over = [&](Nest nest, const Axis& outer, const Axis& inner) {
    const Dimensions places = {outer.place, inner.place};
    const Predicate mask =
        inner.Exists() && (outer.sizes.unit > 1 ? outer.Exists() : Predicate());
    Tasklet& tasklet = nest.tasklet;
    tasklet = Substitute(tasklet, {{outer.whole.iterator.name, outer.Index()},
                                   {inner.whole.iterator.name, inner.Index()}});
    tasklet.value = Padded(tasklet.value, mask, padding);
    if (tasklet.output.container != id)
      tasklet.output.predicate = tasklet.output.predicate && mask;
    return PlannedNest{
        {Plain(Joined({tasks, {outer.tile, inner.tile}, places})), tasklet,
         nest.location, outer.Domain() && inner.Domain()},
        Around({outer.tile}, SetApart(ForAll(mask, places),
                                      Around(Joined({{inner.tile}, places}),
                                             LoopPlan::Run(0))))};
  };
  const Axis lines = InSteps(rows, "line", 1, false);
  const Axis vectors = InSteps(columns, "vector", lanes, true);
  Nest start = ends.start;
  start.tasklet.output = at(lines, vectors);

  const Axis row = transposes ? InSteps(rows, "line", lanes, true) : lines;
  const Axis column = InSteps(columns, "vector", lanes, !transposes);
  Nest finish = ends.finish;
  ReplaceRead(finish, result, Scalar::Read(at(row, column), sdfg[id].dtype));
  return {at(rows, columns), over(start, lines, vectors),
          transposes ? over(finish, column, row) : over(finish, row, column)};
}

}  // namespace polyloom
