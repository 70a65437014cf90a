#include "passes/loops/whole_products.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "passes/polyhedral/dependence_graph.h"

namespace polyloom {
namespace {

// With fewer rows, columns or terms, the loop search does as well.
constexpr int64_t kSmallestProduct = 12;

// Whether it is a box from zero, whose sizes are those of the whole graph.
bool IsBox(const Sdfg& sdfg, const Nest& nest) {
  const auto is_size = [&](const Symbol& symbol) {
    return std::ranges::count(sdfg.symbols, symbol) > 0;
  };
  return nest.guard.always() && !nest.condition &&
         std::ranges::all_of(nest.dimensions, [&](const Dimension& dimension) {
           return dimension ==
                      MakeDimension(dimension.iterator.name, dimension.end) &&
                  dimension.end.Bounds().min >= 0 &&
                  dimension.end.Bounds().max > 1 &&
                  std::ranges::all_of(SymbolsOf(dimension.end), is_size);
         });
}

// Whether `nest` runs once for each result, and touches no other one.
bool IsOverResults(const Sdfg& sdfg, const Nest& nest, const Nest& update,
                   const Memlet& result) {
  // A call of libm for each lane of each tile would be too much code.
  const auto is_call = [](const Scalar& part) {
    return part.op() > ScalarOp::kSqrt && part.op() < ScalarOp::kNot;
  };
  return IsBox(sdfg, nest) &&
         std::ranges::is_permutation(nest.dimensions, update.Kept()) &&
         std::ranges::none_of(PostOrder(nest.tasklet.value), is_call) &&
         std::ranges::all_of(nest.Reads(), [&](const Memlet& read) {
           return read.container != result.container || read == result;
         });
}

// Whether each kept dimension is a subscript of the output.
bool TellsResultsApart(const Nest& nest) {
  return std::ranges::all_of(nest.Kept(), [&](const Dimension& kept) {
    return std::ranges::count(nest.tasklet.output.subscripts,
                              SymInt(kept.iterator)) > 0;
  });
}

// Whether its points do not depend on one another.
bool IsPointwise(const Nest& nest) {
  Memlet element = nest.tasklet.output;
  element.reduction.reset();
  return TellsResultsApart(nest) && nest.Reduced().empty() &&
         std::ranges::all_of(nest.Reads(), [&](const Memlet& read) {
           return read.container != element.container || read == element;
         });
}

bool Touches(const Nest& nest, ContainerId id) {
  return std::ranges::count(nest.Memlets(), id, &Memlet::container) > 0;
}

std::optional<Contraction> AsProduct(const Sdfg& sdfg, const Nest& nest,
                                     const Target& target) {
  const Memlet& output = nest.tasklet.output;
  if (!nest.IsReduction() || !IsBox(sdfg, nest) || !TellsResultsApart(nest) ||
      std::ranges::count(nest.Reads(), output.container, &Memlet::container) >
          0) {
    return std::nullopt;
  }
  std::optional<Contraction> product = MatchProduct(sdfg, nest, target);
  if (!product ||
      std::min({TypicalCount(product->rows), Typical(product->column.end),
                TypicalCount(product->terms)}) < kSmallestProduct) {
    return std::nullopt;
  }
  return product;
}

// The nests at `positions`, with the scratch that no other nest touches.
LoopRun PartOf(const LoopRun& run, const std::vector<size_t>& positions) {
  LoopRun part = {{}, run.scratch, run.location, run.guarded};
  for (size_t i = 0; i < run.nests.size(); ++i) {
    if (std::ranges::count(positions, i) > 0) {
      part.nests.push_back(run.nests[i]);
    } else {
      std::erase_if(part.scratch,
                    [&](ContainerId id) { return Touches(run.nests[i], id); });
    }
  }
  return part;
}

}  // namespace

std::optional<WholeProduct> FindWholeProduct(const Sdfg& sdfg,
                                             const LoopRun& run,
                                             const ScheduleOptions& options) {
  const auto product_of = [&](const Nest& nest) {
    return AsProduct(sdfg, nest, options.target);
  };
  if (std::ranges::none_of(run.nests, [&](const Nest& nest) {
        return product_of(nest).has_value();
      })) {
    return std::nullopt;
  }
  const auto graph = DependenceGraph::Of(run.nests, options.float_mode);
  if (!graph.ok()) return std::nullopt;
  // The nests in an order in which they can run, and which can run alone.
  std::vector<size_t> order;
  std::vector<const Nest*> alone;
  for (const DependenceGraph& component : graph->Components()) {
    for (const Member& member : component.members()) {
      order.push_back(member.nest);
      alone.push_back(component.members().size() == 1 ? &run.nests[member.nest]
                                                      : nullptr);
    }
  }
  alone.push_back(nullptr);

  for (auto at = order.begin() + 1; at < order.end(); ++at) {
    const size_t position = at - order.begin();
    const Nest* start = alone[position - 1];
    const Nest* update = alone[position];
    const Nest* next = alone[position + 1];
    if (start == nullptr || update == nullptr) continue;
    std::optional<Contraction> product = product_of(*update);
    Memlet result = update->tasklet.output;
    result.reduction.reset();
    if (!product || start->tasklet.output != result ||
        !IsOverResults(sdfg, *start, *update, result)) {
      continue;
    }
    const bool has_epilogue =
        next != nullptr && IsOverResults(sdfg, *next, *update, result) &&
        IsPointwise(*next) &&
        next->tasklet.output.container != result.container &&
        std::ranges::count(PartOf(run, {at - 1, at + 2}).scratch,
                           result.container) > 0;
    Nest finish = has_epilogue ? *next : *start;
    if (!has_epilogue)
      finish.tasklet.value = Scalar::Read(result, finish.tasklet.value.dtype());
    return WholeProduct{
        *std::move(product),
        {*start, std::move(finish)},
        PartOf(run, {order.begin(), at - 1}),
        PartOf(run, {at + (has_epilogue ? 2 : 1), order.end()})};
  }
  return std::nullopt;
}

}  // namespace polyloom
