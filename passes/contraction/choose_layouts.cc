#include "passes/contraction/choose_layouts.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "passes/analysis/access_pattern.h"
#include "passes/analysis/nest.h"
#include "passes/contraction/contraction.h"
#include "passes/contraction/group_terms.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

constexpr int64_t kFewestChannels = 8;

// The kept dimensions of `nest` as its output should nest them, outermost
// first. Nothing if it has no preference.
std::optional<Dimensions> PreferredOrder(const Sdfg& sdfg, const Nest& nest,
                                         const Target& target) {
  Dimensions order = nest.Kept();
  if (const auto contraction = MatchProduct(sdfg, nest, target)) {
    std::erase(order, contraction->column);
    order.push_back(contraction->column);
    return order;
  }
  const std::optional<Memlet> read = LargestRead(sdfg, nest);
  if (!read) return std::nullopt;
  const Container& source = sdfg[read->container];
  // Where a subscript is not linear, as in a resize, its axis still tells.
  const auto stride = [&](const Dimension& dimension) {
    if (const auto exact = Stride(sdfg, *read, dimension)) {
      return std::abs(*exact);
    }
    Memlet step{read->container, Indices(source.rank(), 0)};
    for (int axis = 0; axis < source.rank(); ++axis) {
      if (Uses(read->subscripts[axis], dimension.iterator.name)) {
        step.subscripts[axis] = dimension.iterator;
      }
    }
    return Stride(sdfg, step, dimension).value_or(0);
  };
  if (std::ranges::count(order, 0, stride) > 0) return std::nullopt;
  std::ranges::stable_sort(order, std::greater{}, stride);
  return order;
}

// Words need neighbouring terms, of which an image's channels have the most.
void PutTermsInnermost(Sdfg& sdfg, const Nest& nest, const Target& target,
                       absl::flat_hash_set<ContainerId>& chosen) {
  if (!DotFor(nest, {target})) return;
  const std::optional<Contraction> product = MatchProduct(sdfg, nest, target);
  if (!product || product->rows.empty() || product->terms.size() < 2) return;
  const Dimension longest = std::ranges::max(
      product->terms, {}, [](const Dimension& x) { return Typical(x.end); });
  for (const Memlet& read : ReadsOf(product->FindOperands().of_row.front())) {
    Container& container = sdfg[read.container];
    const auto axis =
        std::ranges::find(read.subscripts, SymInt(longest.iterator));
    if (container.role != Role::kTemporary || axis == read.subscripts.end() ||
        Typical(longest.end) < kFewestChannels ||
        !chosen.insert(read.container).second) {
      continue;
    }
    std::vector<int> order(container.rank());
    std::iota(order.begin(), order.end(), 0);
    const auto moved = order.begin() + (axis - read.subscripts.begin());
    std::rotate(moved, moved + 1, order.end());
    if (!std::ranges::is_sorted(order)) container.layout.order = order;
  }
}

}  // namespace

void ChooseLayouts(Sdfg& sdfg, const Target& target) {
  absl::flat_hash_set<ContainerId> chosen;
  // What a call of a vendor's library touches stays row-major.
  for (const Node& root : sdfg.body) {
    ForEachNode(root, [&](const Node& node) {
      if (node.As<LibraryNode>() == nullptr) return;
      for (const ContainerId id : ContainersOf(node)) chosen.insert(id);
    });
  }
  for (const Node& node : sdfg.body) {
    if (const std::optional<Nest> nest = AsNest(node)) {
      PutTermsInnermost(sdfg, *nest, target, chosen);
    }
  }
  for (const Node& node : sdfg.body) {
    const std::optional<Nest> nest = AsNest(node);
    if (!nest) continue;
    const Memlet& output = nest->tasklet.output;
    Container& container = sdfg[output.container];
    if (container.role != Role::kTemporary) continue;
    const std::optional<Dimensions> loops = PreferredOrder(sdfg, *nest, target);
    if (!loops || !chosen.insert(output.container).second) continue;

    // A dimension goes where the innermost loop in its subscript is.
    const auto depth = [&](int axis) {
      return loops->rend() -
             std::ranges::find_if(
                 loops->rbegin(), loops->rend(), [&](const Dimension& loop) {
                   return Uses(output.subscripts[axis], loop.iterator.name);
                 });
    };
    std::vector<int> order(container.rank());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, depth);
    if (std::ranges::is_sorted(order)) order.clear();
    container.layout.order = order;
  }
}

}  // namespace polyloom
