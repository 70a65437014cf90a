#include "passes/graph/share_tables.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "passes/append.h"
#include "sdfg/traverse.h"
#include "sdfg/words.h"

namespace polyloom {
namespace {

using enum ScalarOp;

// The reads that `value` is, or is a word of. Its guards go into theirs.
std::optional<std::vector<Memlet>> PartsOf(const Scalar& value) {
  const auto operands = value.operands();
  if (value.op() == kRead) return std::vector{value.memlet()};
  if (value.op() == kSelect && operands[0].op() == kHolds) {
    auto parts = PartsOf(operands[1]);
    if (!parts) return std::nullopt;
    for (Memlet& part : *parts) {
      part.predicate = part.predicate && operands[0].predicate();
    }
    return parts;
  }
  if (value.op() != kJoin) return std::nullopt;
  auto parts = PartsOf(operands[0]);
  const auto high = PartsOf(operands[1]);
  if (!parts || !high) return std::nullopt;
  Append(*parts, *high);
  return parts;
}

// The element of the table at its axes, as a read of the copy that `pack`
// makes.
std::optional<Scalar> InCopy(const Nest& pack, const std::vector<Memlet>& parts,
                             const Container& table) {
  const Indices axes = AxesOf(table.shape);
  const Indices& first = parts.front().subscripts;
  // A guess, which is then put to the test.
  Bindings point;
  SymInt position = 0;
  Indices corner = axes;
  size_t grouped = 0;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    if (parts.back().subscripts[axis] != first[axis]) {
      grouped = axis;
      position = Mod(axes[axis], std::ssize(parts));
      corner[axis] =
          FloorDiv(axes[axis], std::ssize(parts)) * std::ssize(parts);
    }
    for (const Dimension& digit : pack.dimensions) {
      const auto unit = Coefficient(first[axis], digit.iterator.name);
      if (unit.value_or(0) <= 0) continue;
      point[digit.iterator.name] = Mod(FloorDiv(axes[axis], *unit), digit.end);
    }
  }
  if (point.size() != pack.dimensions.size()) return std::nullopt;
  for (const Memlet& part : parts) {
    const Memlet wanted{parts.front().container, corner};
    if (Substitute(part, point) != wanted) return std::nullopt;
    if (parts.size() > 1) corner[grouped] = corner[grouped] + 1;
  }
  const Scalar stored = Scalar::Read(Substitute(pack.tasklet.output, point),
                                     pack.tasklet.value.dtype());
  return parts.size() == 1 ? stored : PartOfWord(stored, position, table.dtype);
}

// `element` is written over the table's axes.
void Redirect(Node& gather, ContainerId table, const Scalar& element) {
  const auto from_copy = [&](const Scalar& node) {
    if (node.op() != kRead || node.memlet().container != table) return node;
    return Guard(node.memlet().predicate,
                 Substitute(element, BindAxes(node.memlet().subscripts)),
                 LiteralLike(node, 0));
  };
  EditEachNode(gather, [&](Node& node) {
    if (auto* tasklet = node.As<Tasklet>()) {
      tasklet->value = Rewrite(tasklet->value, from_copy);
    }
  });
}

bool IsGather(const Node& root) {
  bool has_let = false;
  ForEachNode(root,
              [&](const Node& node) { has_let |= node.As<Let>() != nullptr; });
  return has_let && root.As<Map>() != nullptr;
}

}  // namespace

void ShareTables(Sdfg& sdfg) {
  const Usage usage(sdfg);
  BodyEdits edits(sdfg);
  for (size_t position = 0; position < sdfg.body.size(); ++position) {
    const std::optional<Nest> pack = AsNest(sdfg.body[position]);
    if (!pack || pack->IsReduction() || !CoversOutput(sdfg, *pack)) continue;
    const auto parts = PartsOf(pack->tasklet.value);
    const ContainerId copy = pack->tasklet.output.container;
    if (!parts || sdfg[copy].role != Role::kTemporary ||
        usage.Writers(copy).size() != 1) {
      continue;
    }
    const ContainerId table = parts->front().container;
    Usage::Positions others = usage.Readers(table);
    others.erase(position);
    const auto is_gather = [&](size_t x) { return IsGather(sdfg.body[x]); };
    if (sdfg[table].role != Role::kConstant || others.empty() ||
        !std::ranges::all_of(others, is_gather)) {
      continue;
    }
    const std::optional<Scalar> element = InCopy(*pack, *parts, sdfg[table]);
    if (!element) continue;
    for (const size_t other : others)
      Redirect(sdfg.body[other], table, *element);
    edits.InsertBefore(0, sdfg.body[position]);
    edits.Erase(position);
  }
  std::move(edits).Apply();
}

}  // namespace polyloom
