#include "passes/gpu/task_rows.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "passes/gpu/kernel.h"
#include "passes/gpu/terms.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

std::vector<Nest> NestsOf(const Body& body) {
  std::vector<Nest> nests;
  for (const Node& root : body) {
    ForEachNode(root, [&](const Node& node) {
      if (std::optional<Nest> nest = AsNest(node)) nests.push_back(*nest);
    });
  }
  return nests;
}

// A step can then be told from its number alone, ahead of its turn.
void InlineFormulas(Body& body) {
  Bindings formulas;
  for (Node& node : std::exchange(body, {})) {
    node = Substituted({std::move(node)}, formulas).front();
    const Let* let = node.As<Let>();
    if (let != nullptr && let->value.op() == ScalarOp::kIndex) {
      formulas[let->symbol.name] =
          let->least == let->most
              ? let->least
              : Max(let->least, Min(let->value.index(), let->most));
      continue;
    }
    if (Loop* loop = node.As<Loop>()) InlineFormulas(loop->body);
    body.push_back(std::move(node));
  }
}

bool Touches(const Node& node, ContainerId id) {
  return std::ranges::count(ContainersOf(node), id) > 0;
}

// Turns `t = 0; t += a * b; s = f + t` into `s = f; s += a * b`, which takes
// half the registers. `product` is the position of the second nest.
void AccumulateInPlace(Body& body, size_t product, const Body& task) {
  Nest update = *AsNest(body[product]);
  const ContainerId part = update.tasklet.output.container;
  const auto touches_part = [&](const Node& node) {
    return Touches(node, part);
  };
  const auto next = body.begin() + static_cast<ptrdiff_t>(product) + 1;
  const auto use = std::find_if(next, body.end(), touches_part);
  const std::optional<Nest> fill = AsNest(body[product - 1]);
  std::optional<Nest> sum = use == body.end() ? std::nullopt : AsNest(*use);
  if (!fill || !sum || sum->IsReduction() ||
      sum->tasklet.value.op() != ScalarOp::kAdd ||
      fill->tasklet.output.container != part ||
      fill->tasklet.value != LiteralLike(fill->tasklet.value, 0) ||
      update.tasklet.output.reduction != Combiner::kAdd ||
      std::ranges::count_if(NestsOf(task), [&](const Nest& nest) {
        return touches_part(NestNode(nest));
      }) != 3) {
    return;
  }
  const Scalar addend = sum->tasklet.value.operands()[1];
  sum->tasklet.value = Scalar(sum->tasklet.value.operands()[0]);
  if (addend.op() != ScalarOp::kRead || addend.memlet().container != part ||
      touches_part(NestNode(*sum))) {
    return;
  }
  for (auto between = next; between <= use; ++between) {
    for (const ContainerId id : ContainersOf(*between, Access::kWrite)) {
      if (Touches(body[product], id)) return;
    }
  }
  Bindings renamed;
  for (size_t axis = 0; const SymInt& subscript : addend.memlet().subscripts) {
    if (subscript.AsSymbol() == nullptr) return;
    renamed[subscript.AsSymbol()->name] =
        update.tasklet.output.subscripts[axis++];
  }
  if (renamed.size() != sum->dimensions.size()) return;
  update.tasklet.output = Substitute(sum->tasklet.output, renamed);
  update.tasklet.output.reduction = Combiner::kAdd;
  *use = NestNode(*sum);
  body[product] = NestNode(update);
  std::rotate(next - 1, next, use + 1);
  body.erase(next - 2);
}

}  // namespace

bool IsProduct(const Nest& nest) {
  return nest.IsReduction() && nest.Kept().size() == 2 &&
         nest.Reduced().size() == 1;
}

void NormalizeTask(ops::Tasks& tasks) {
  InlineFormulas(tasks.body);
  for (Node& node : tasks.body) {
    Loop* loop = node.As<Loop>();
    if (loop == nullptr) continue;
    for (size_t position = loop->body.size(); position-- > 1;) {
      const std::optional<Nest> nest = AsNest(loop->body[position]);
      if (!nest || !IsProduct(*nest)) continue;
      AccumulateInPlace(loop->body, position, tasks.body);
    }
  }
}

absl::StatusOr<TaskRows> TaskRows::Of(const ops::Tasks& tasks) {
  const std::vector<Nest> nests = NestsOf(tasks.body);
  const auto last = std::ranges::find_if(std::views::reverse(nests), IsProduct);
  if (last == nests.rend()) return Unsupported("a task has no product");
  const Memlet& results = last->tasklet.output;
  for (size_t axis = 0; axis < results.subscripts.size(); ++axis) {
    TaskRows rows;
    rows.axes_[results.container] = axis;
    for (size_t known = 0; known != rows.axes_.size();) {
      known = rows.axes_.size();
      for (const Nest& nest : nests) {
        const std::optional<Dimension> row = rows.RowOf(nest);
        if (!row || row->end == 1) continue;
        for (const Memlet& memlet : nest.Memlets()) {
          const auto at =
              std::ranges::find(memlet.subscripts, SymInt(row->iterator));
          if (at != memlet.subscripts.end() &&
              std::ranges::count(tasks.scratch, memlet.container) > 0) {
            rows.axes_.try_emplace(memlet.container,
                                   at - memlet.subscripts.begin());
          }
        }
      }
    }
    if (std::ranges::all_of(nests, [&](const Nest& nest) {
          const std::optional<Dimension> row = rows.RowOf(nest);
          return !IsProduct(nest) || (row && Contains(nest.Kept(), *row));
        })) {
      return rows;
    }
  }
  return Unsupported("the products of a task share no rows");
}

std::optional<size_t> TaskRows::AxisOf(ContainerId id) const {
  const auto found = axes_.find(id);
  if (found == axes_.end()) return std::nullopt;
  return found->second;
}

std::optional<Dimension> TaskRows::RowOf(const Nest& nest) const {
  for (const Memlet& memlet : nest.Memlets()) {
    const std::optional<size_t> axis = AxisOf(memlet.container);
    if (!axis) continue;
    for (const Dimension& dimension : nest.dimensions) {
      if (memlet.subscripts[*axis] == dimension.iterator) return dimension;
    }
    return NewDimension("first_row", 1);
  }
  return std::nullopt;
}

}  // namespace polyloom::gpu
