#include "passes/transforms/block_sums.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "passes/analysis/bounds.h"
#include "passes/analysis/nest.h"
#include "passes/append.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// A BLAS's blocks have a few hundred terms too.
constexpr int64_t kBlockTerms = 512;
constexpr int64_t kLongestPlainSum = 2 * kBlockTerms;
// A longer sum has a total in float64.
constexpr int64_t kLongestNarrowTotal = 64 * kBlockTerms;
// Stands for a count that has no bound, and leaves room for products.
constexpr int64_t kManyTerms = 2 * kLongestNarrowTotal;

using Symbols = std::vector<Symbol>;

bool UsesAnyOf(const SymInt& value, const Symbols& symbols) {
  return std::ranges::any_of(
      symbols, [&](const Symbol& symbol) { return Uses(value, symbol.name); });
}

// Whether one thread runs the iterations one after the other.
bool IsSerial(const Dimension& dimension) {
  return dimension.schedule == Schedule::kSequential ||
         dimension.schedule == Schedule::kUnrolled;
}

bool IsInOneThread(const Dimension& dimension) {
  return IsSerial(dimension) || dimension.schedule == Schedule::kVector;
}

// Whether `node` adds to a sum that is no wider than its terms.
bool AddsTerms(const Node& node) {
  const auto* tasklet = node.As<Tasklet>();
  if (tasklet == nullptr) return false;
  const Scalar& term = tasklet->value;
  const bool is_widened = term.op() == ScalarOp::kCast &&
                          term.dtype() == DType::kFloat64 &&
                          term.operands()[0].dtype() == DType::kFloat32;
  return tasklet->output.reduction == Combiner::kAdd && IsFloat(term.dtype()) &&
         !is_widened;
}

// One iteration of the first dimension of a map.
Node Iteration(Node map) {
  Dimensions& dimensions = map.As<Map>()->dimensions;
  dimensions.erase(dimensions.begin());
  return map;
}

// A map that has `first` before the dimensions of `inner`, if that is one.
Node Prepend(const Dimension& first, Body inner,
             const SourceLocation& location) {
  if (inner.size() != 1 || inner[0].As<Map>() == nullptr) {
    return {Map{{first}, std::move(inner)}, location};
  }
  Dimensions& dimensions = inner[0].As<Map>()->dimensions;
  dimensions.insert(dimensions.begin(), first);
  return std::move(inner[0]);
}

// Rewrites the sums in one container.
class SumBlocker {
 public:
  // `suffix` tells its loops from those of other sums in the same kernel.
  SumBlocker(Sdfg& sdfg, ContainerId sum, std::string suffix)
      : sdfg_(sdfg), sum_(sum), suffix_(std::move(suffix)) {}

  // Returns whether it has changed `node`.
  bool Search(Node& node) {
    if (Updates(node).empty()) return false;
    Map* map = node.As<Map>();
    if (map == nullptr || map->dimensions.empty()) {
      bool has_changed = false;
      for (Body* body : BodiesOf(node)) {
        for (Node& inner : *body) has_changed |= Search(inner);
      }
      return has_changed;
    }
    const Predicate is_long = Less(kLongestPlainSum, Terms(node));
    if (is_long.never()) return false;
    if (IsOverTerms(node) && OnlyAdds(node) && HasPlainResults(node)) {
      Node blocked = WithTotal(node);
      node = is_long.always() ? std::move(blocked)
                              : Node{Branch{Scalar::Holds(is_long),
                                            {std::move(blocked)},
                                            {WithOwnLocals(node)}},
                                     node.location};
      return true;
    }
    Node iteration = Iteration(node);
    if (!Search(iteration)) return false;
    node = OnlyAdds(node) ? Around(node, {std::move(iteration)})
                          : Prepend(map->dimensions.front(),
                                    {std::move(iteration)}, node.location);
    return true;
  }

 private:
  using ResultWriter = absl::FunctionRef<std::vector<Tasklet>(const Memlet&)>;

  std::vector<Memlet> Updates(const Node& root) const {
    std::vector<Memlet> updates;
    ForEachNode(root, [&](const Node& node) {
      if (AddsTerms(node) && node.As<Tasklet>()->output.container == sum_) {
        updates.push_back(node.As<Tasklet>()->output);
      }
    });
    return updates;
  }

  bool OnlyAdds(const Node& node) const {
    bool only_adds = true;
    ForEachMemlet(node, [&](const Memlet& memlet, Access) {
      only_adds &=
          memlet.container != sum_ || memlet.reduction == Combiner::kAdd;
    });
    return only_adds;
  }

  bool SelectsResults(const Node& node, const Symbol& iterator) const {
    return std::ranges::any_of(Updates(node), [&](const Memlet& update) {
      return std::ranges::any_of(update.subscripts, [&](const SymInt& index) {
        return Uses(index, iterator.name);
      });
    });
  }

  // Whether the iterations of a map's first dimension add to the same results.
  bool IsOverTerms(const Node& map) const {
    const Dimension& first = map.As<Map>()->dimensions.front();
    return IsSerial(first) && !SelectsResults(map, first.iterator);
  }

  // The most terms that one innermost update in `node` adds to an element.
  SymInt Terms(const Node& node) const {
    if (Updates(node).empty()) return 0;
    SymInt terms = 1;
    for (const Body* body : BodiesOf(node)) {
      for (const Node& inner : *body) terms = Max(terms, Terms(inner));
      for (const Node& inner : *body) {
        if (const auto* let = inner.As<Let>()) {
          terms = Most(terms, {let->symbol, let->least, let->most + 1});
        }
      }
    }
    if (const auto* loop = node.As<Loop>()) {
      return Uses(terms, loop->iterator.name) ? Most(terms) : terms;
    }
    const Map* map = node.As<Map>();
    if (map == nullptr) return terms;
    for (const Dimension& dimension : std::views::reverse(map->dimensions)) {
      terms = Most(terms, dimension);
      if (IsSerial(dimension) && !SelectsResults(node, dimension.iterator)) {
        terms = terms * Max(dimension.extent(), 0);
      }
    }
    return terms.valid() ? terms : kManyTerms;
  }

  static SymInt Most(const SymInt& terms) {
    return std::min(terms.Bounds().max, kManyTerms);
  }
  static SymInt Most(const SymInt& terms, const Dimension& over) {
    if (!Uses(terms, over.iterator.name)) return terms;
    return IsQuasiAffine(terms, {over})
               ? Min(UpperBound(terms, {over}), terms.Bounds().max)
               : Most(terms);
  }

  // The first dimension of `map` around a `body` that may overwrite results. It
  // stays a map only where its iterations are sure not to meet.
  Node Around(const Node& map, Body body) const {
    const Dimension& first = map.As<Map>()->dimensions.front();
    const auto steps_along = [&](const Memlet& update) {
      return std::ranges::any_of(update.subscripts, [&](const SymInt& index) {
        return Coefficient(index, first.iterator.name).value_or(0) != 0;
      });
    };
    if (IsInOneThread(first) &&
        (first.schedule == Schedule::kSequential ||
         !std::ranges::all_of(Updates(map), steps_along))) {
      return {Loop{first.iterator, first.begin, first.end, 1, std::move(body)},
              map.location};
    }
    return Prepend(first, std::move(body), map.location);
  }

  // Whether the results of `root` can be visited without its terms.
  bool HasPlainResults(const Node& root) const {
    Symbols of_terms;
    std::vector<SymInt> of_results;
    bool is_plain = true;
    ForEachNode(root, [&](const Node& node) {
      is_plain &= !node.As<Loop>() && !node.As<While>();
      if (const auto* let = node.As<Let>()) of_terms.push_back(let->symbol);
      const Map* map = node.As<Map>();
      if (map == nullptr || Updates(node).empty()) return;
      for (const Dimension& dimension : map->dimensions) {
        is_plain &= IsInOneThread(dimension);
        if (SelectsResults(node, dimension.iterator)) {
          Append(of_results, {dimension.begin, dimension.end});
        } else {
          of_terms.push_back(dimension.iterator);
        }
      }
    });
    for (const Memlet& update : Updates(root)) {
      Append(of_results, update.subscripts);
    }
    return is_plain && std::ranges::none_of(of_results, [&](const SymInt& x) {
             return UsesAnyOf(x, of_terms);
           });
  }

  // What is left of `node` without its terms: the tasklets that `write` gives
  // for each result that it may add to. A result may come more than once.
  Body OverResults(const Node& node, ResultWriter write, Symbols dropped = {},
                   bool may_stray = false) const {
    if (Updates(node).empty()) return {};
    const auto inside = [&](const Body& body) {
      Body results;
      for (const Node& inner : body) {
        if (const auto* let = inner.As<Let>()) dropped.push_back(let->symbol);
        Append(results, OverResults(inner, write, dropped, may_stray));
      }
      return results;
    };
    if (const auto* update = node.As<Tasklet>()) {
      Body body;
      for (Tasklet& tasklet :
           write(ResultOf(update->output, dropped, may_stray))) {
        body.push_back({std::move(tasklet), node.location});
      }
      return body;
    }
    if (const auto* branch = node.As<Branch>()) {
      const Symbols used = FreeSymbols({Branch{branch->condition}});
      if (ReadsOf(branch->condition).empty() &&
          std::ranges::find_first_of(used, dropped) == used.end()) {
        return {{Branch{branch->condition, inside(branch->then_body),
                        inside(branch->else_body)},
                 node.location}};
      }
      may_stray = true;
      Body both = inside(branch->then_body);
      Append(both, inside(branch->else_body));
      return both;
    }
    const Map& map = *node.As<Map>();
    if (map.dimensions.empty()) return inside(map.body);
    const Symbol& iterator = map.dimensions.front().iterator;
    if (SelectsResults(node, iterator)) {
      return {Around(node, inside({Iteration(node)}))};
    }
    dropped.push_back(iterator);
    return inside({Iteration(node)});
  }

  // A condition on the terms may be all that keeps an update in bounds.
  Memlet ResultOf(const Memlet& update, const Symbols& dropped,
                  bool may_stray) const {
    Memlet result{sum_, update.subscripts};
    for (const SymInt& condition : update.predicate.conditions()) {
      if (UsesAnyOf(condition, dropped)) {
        may_stray = true;
      } else {
        result.predicate = result.predicate && LessEqual(0, condition);
      }
    }
    for (size_t axis = 0; may_stray && axis < result.subscripts.size();
         ++axis) {
      result.predicate = result.predicate && InRange(result.subscripts[axis], 0,
                                                     sdfg_[sum_].shape[axis]);
    }
    return result;
  }

  // A copy of `root` that may stand beside it.
  Node WithOwnLocals(Node root) {
    EditEachNode(root, [&](Node& node) {
      Map* map = node.As<Map>();
      if (map == nullptr) return;
      for (ContainerId& local : map->locals) {
        const ContainerId old = std::exchange(local, sdfg_.Add(sdfg_[local]));
        EditEachMemlet(node, [&](Memlet& memlet, Access) {
          if (memlet.container == old) memlet.container = local;
        });
      }
    });
    return root;
  }

  Node WithTotal(const Node& map) {
    const Container sum = sdfg_[sum_];
    const bool is_local = sum.role == Role::kLocal;
    total_ =
        (is_local ? AddLocal : AddTemporary)(sdfg_, sum_, "total", sum.shape);
    sdfg_[total_].layout.order = sum.layout.order;
    if (Terms(map).Bounds().max > kLongestNarrowTotal) {
      sdfg_[total_].dtype = DType::kFloat64;
    }
    const auto clear = [&](const Memlet& result) {
      return std::vector<Tasklet>{{TotalOf(result), Zero(total_)}};
    };
    Body body = OverResults(map, clear);
    Append(body, InBlocks(map));
    Append(body, OverResults(map, [&](const Memlet& result) {
             return Move(TotalOf(result), result);
           }));
    Map whole{.body = std::move(body)};
    if (is_local) whole.locals = {total_};
    return {std::move(whole), map.location};
  }

  // Doing this twice changes nothing.
  std::vector<Tasklet> Move(const Memlet& from, Memlet to) const {
    const Scalar value = Scalar::Read(from, sdfg_[from.container].dtype);
    to.reduction = Combiner::kAdd;
    return {{to, Cast(value, sdfg_[to.container].dtype)},
            {from, Zero(from.container)}};
  }

  // Of the loops over terms, the innermost that has more than a block of them
  // is cut into blocks. Which one that is may depend on the sizes.
  Body InBlocks(Node node) {
    const SymInt terms = Terms(node);
    if (Less(kBlockTerms, terms).never()) return {std::move(node)};
    const Map* map = node.As<Map>();
    if (map == nullptr || map->dimensions.empty()) {
      for (Body* body : BodiesOf(node)) {
        for (Node& inner : std::exchange(*body, {})) {
          Append(*body, InBlocks(std::move(inner)));
        }
      }
      return {std::move(node)};
    }
    Dimension first = map->dimensions.front();
    const Node iteration = Iteration(node);
    const SymInt inner_terms = Most(Terms(iteration), first);
    const Predicate is_due =
        Less(kBlockTerms, terms) && LessEqual(inner_terms, kBlockTerms);
    Body inside = InBlocks(iteration);
    if (!IsOverTerms(node) || is_due.never()) {
      return {Around(node, std::move(inside))};
    }

    const SymInt length = BlockLength(first.extent(), inner_terms);
    const Dimension block = FreshDimension(sdfg_, first.iterator.name + suffix_,
                                           CeilDiv(first.extent(), length));
    first.begin = first.begin + block.iterator * length;
    first.end = Min(first.end, first.begin + length);
    first.schedule = Schedule::kSequential;
    Body body = {inside == Body{iteration}
                     ? Prepend(first, std::move(inside), node.location)
                     : Node{Loop{first.iterator, first.begin, first.end, 1,
                                 std::move(inside)},
                            node.location}};
    const auto to_total = [&](const Memlet& result) {
      return Move(result, TotalOf(result));
    };
    Append(body, If(is_due, OverResults(node, to_total)));
    return {{Loop{block.iterator, 0, block.end, 1, std::move(body)},
             node.location}};
  }

  // In iterations. Where the sizes are known, the blocks are of even length.
  static SymInt BlockLength(const SymInt& extent, const SymInt& inner_terms) {
    const SymInt most = Max(FloorDiv(kBlockTerms, Max(inner_terms, 1)), 1);
    if (!extent.AsConstant() || !most.AsConstant()) return most;
    return CeilDiv(extent, CeilDiv(extent, most));
  }

  static Body If(const Predicate& predicate, Body body) {
    if (predicate.always()) return body;
    SourceLocation location = body.front().location;
    return {{Branch{Scalar::Holds(predicate), std::move(body)},
             std::move(location)}};
  }
  Memlet TotalOf(Memlet result) const {
    result.container = total_;
    return result;
  }
  Scalar Zero(ContainerId id) const {
    return Scalar::Of(Neutral(Combiner::kAdd, sdfg_[id].dtype));
  }

  Sdfg& sdfg_;
  const ContainerId sum_;
  const std::string suffix_;
  ContainerId total_{};
};

// A graph that was optimized before has such loops already.
std::string UnusedSuffix(const Node& root, const std::string& suffix = "_sum") {
  bool is_used = false;
  ForEachNode(root, [&](const Node& node) {
    const auto* loop = node.As<Loop>();
    is_used |= loop != nullptr && loop->iterator.name.ends_with(suffix);
  });
  return is_used ? UnusedSuffix(root, suffix + "_") : suffix;
}

}  // namespace

void BlockLongSums(Sdfg& sdfg) {
  for (Node& root : sdfg.body) {
    std::vector<ContainerId> sums;
    ForEachNode(root, [&](const Node& node) {
      if (!AddsTerms(node)) return;
      PositionAfterAdding(sums, node.As<Tasklet>()->output.container);
    });
    for (const ContainerId sum : sums) {
      // What a GPU's block holds gets only the few sums of its threads.
      if (sdfg[sum].layout.storage != Storage::kDefault) continue;
      SumBlocker(sdfg, sum, UnusedSuffix(root)).Search(root);
    }
  }
}

}  // namespace polyloom
