#include "passes/loops/limit_scratch.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "passes/analysis/bounds.h"
#include "passes/append.h"
#include "passes/polyhedral/projection.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// What a strip may take beyond the size of the data.
constexpr int64_t kFreeBytes = int64_t{16} << 20;
// These factors and borders do not count as growth.
constexpr double kFreeElements = 1 << 20;
constexpr int64_t kFreeFactor = 2;
constexpr int64_t kFreeBorder = 16;

bool GrowsNoFaster(const SymInt& extent, const SymInt& other) {
  const Predicate exceeds = Less(other * kFreeFactor + kFreeBorder, extent);
  if (extent == other || exceeds.never()) return true;
  const absl::StatusOr<Predicate> where = Project({}, exceeds, {});
  return where.ok() && where->never();
}

// Whether each extent of `shape` that varies has one of `other` to answer for
// it, or is small beside what is left of `other`.
bool GrowsNoFaster(const Shape& shape, Shape other) {
  double unmatched = 1;
  double most = 1;
  for (const SymInt& extent : shape) {
    const auto largest = static_cast<double>(extent.Bounds().max);
    most *= largest;
    const auto match = std::ranges::find_if(other, [&](const SymInt& size) {
      return !extent.AsConstant() && !size.AsConstant() &&
             GrowsNoFaster(extent, size);
    });
    if (match == other.end()) {
      unmatched *= largest;
    } else {
      other.erase(match);
    }
  }
  double spare = kFreeFactor;
  for (const SymInt& size : other) {
    spare *= static_cast<double>(std::max<int64_t>(size.Bounds().min, 1));
  }
  return most <= kFreeElements || unmatched <= spare;
}

// `shape`, and the shapes in which its fixed extents are part of one that
// varies, as they were before someone tiled the loop by hand.
std::vector<Shape> Regroupings(const Shape& shape) {
  Shape varying;
  SymInt fixed = 1;
  for (const SymInt& extent : shape) {
    if (extent.AsConstant()) {
      fixed = fixed * extent;
    } else {
      varying.push_back(extent);
    }
  }
  std::vector<Shape> shapes = {shape};
  for (size_t axis = 0; fixed != 1 && axis < varying.size(); ++axis) {
    shapes.push_back(varying);
    shapes.back()[axis] = varying[axis] * fixed;
  }
  return shapes;
}

bool Touches(const Nest& nest, ContainerId id) {
  return std::ranges::count(nest.Memlets(), id, &Memlet::container) > 0;
}

size_t FirstToTouch(const LoopRun& run, ContainerId id) {
  return std::ranges::find_if(
             run.nests, [&](const Nest& nest) { return Touches(nest, id); }) -
         run.nests.begin();
}

// Gives the outermost iterator of all nests another value.
void SubstituteOutermost(LoopRun& run, const SymInt& value) {
  const Bindings bindings = {
      {run.nests.front().dimensions.front().iterator.name, value}};
  for (Nest& nest : run.nests) {
    for (Dimension& dimension : nest.dimensions) {
      dimension.begin = Substitute(dimension.begin, bindings);
      dimension.end = Substitute(dimension.end, bindings);
    }
    nest.tasklet = Substitute(nest.tasklet, bindings);
    nest.guard = Substitute(nest.guard, bindings);
    if (nest.condition) nest.condition = Substitute(*nest.condition, bindings);
  }
}

// While it lives, the symbols count as the graph's own: the cost models know
// them, and no new iterator hides them.
class SymbolScope {
 public:
  SymbolScope(Sdfg& sdfg, std::vector<Symbol> symbols)
      : sdfg_(sdfg), old_count_(sdfg.symbols.size()) {
    Append(sdfg.symbols, std::move(symbols));
  }
  SymbolScope(const SymbolScope&) = delete;
  SymbolScope& operator=(const SymbolScope&) = delete;
  ~SymbolScope() { sdfg_.symbols.resize(old_count_); }

 private:
  Sdfg& sdfg_;
  size_t old_count_;
};

class ScratchLimiter {
 public:
  ScratchLimiter(Sdfg& sdfg, absl::Span<const Expansion> expansions,
                 absl::Span<const ContainerId> data, RunRewriter rewrite)
      : sdfg_(sdfg), data_(data), rewrite_(rewrite) {
    for (const Expansion& expansion : expansions) {
      expansions_.emplace(expansion.container, expansion);
    }
  }

  // Most expansions shrink again once the loops are chosen, so that comes
  // first.
  absl::StatusOr<Body> Rewrite(const LoopRun& run) {
    ASSIGN_OR_RETURN(Body body, rewrite_(run));
    const std::optional<ContainerId> culprit = FindCulprit(run, body);
    return culprit ? Divide(run, *culprit) : body;
  }

 private:
  bool IsBounded(const Shape& shape) const {
    return GrowsNoFaster(shape, {}) ||
           std::ranges::any_of(Regroupings(shape), [&](const Shape& same) {
             return std::ranges::any_of(data_, [&](ContainerId id) {
               return GrowsNoFaster(same, sdfg_[id].shape);
             });
           });
  }

  // The expansion of which too much is left in `body`.
  std::optional<ContainerId> FindCulprit(const LoopRun& run,
                                         const Body& body) const {
    for (const ContainerId left : ContainersOf(MapNode({}, body))) {
      const Shape& shape = sdfg_[left].shape;
      if (sdfg_[left].role != Role::kTemporary || IsBounded(shape)) continue;
      for (const ContainerId id : run.scratch) {
        const auto is_extent = [&](const SymInt& extent) {
          return std::ranges::count(sdfg_[id].shape, extent) > 0;
        };
        if (std::ranges::all_of(shape, is_extent) && LoopToCut(run, id)) {
          return id;
        }
      }
    }
    return std::nullopt;
  }

  // The new axes of an expansion whose innermost loop is the one at `depth`.
  std::vector<size_t> AxesAlong(const LoopRun& run, ContainerId id,
                                size_t depth) const {
    const Nest& nest = run.nests[FirstToTouch(run, id)];
    const std::vector<Memlet> memlets = nest.Memlets();
    const Memlet& access = *std::ranges::find(memlets, id, &Memlet::container);
    const absl::Span<const Dimension> loops = nest.dimensions;
    std::vector<size_t> axes;
    for (size_t axis = 0; axis < expansions_.at(id).new_axes; ++axis) {
      const SymInt& subscript = access.subscripts[axis];
      if (UsesAny(subscript, loops.subspan(depth)) &&
          !UsesAny(subscript, loops.subspan(depth + 1))) {
        axes.push_back(axis);
      }
    }
    return axes;
  }

  // The depth of the outermost loop within one iteration of which the expansion
  // is bounded. Nothing if all of it is.
  std::optional<size_t> LoopToCut(const LoopRun& run, ContainerId id) const {
    if (in_strips_.contains(id)) return std::nullopt;
    Shape shape = sdfg_[id].shape;
    std::optional<size_t> last;
    for (size_t depth = 0; depth < PrivateLoops(id) && !IsBounded(shape);
         ++depth) {
      for (const size_t axis : AxesAlong(run, id, depth)) {
        shape[axis] = 1;
        last = depth;
      }
    }
    return last;
  }

  // Those that are left in the run at hand.
  size_t PrivateLoops(ContainerId id) const {
    const size_t all = expansions_.at(id).private_loops;
    return all - std::min(all, opened_loops_);
  }

  // The nests from `begin` up to `end`, with the scratch that only they use.
  static LoopRun Part(const LoopRun& run, size_t begin, size_t end) {
    const absl::Span<const Nest> nests = run.nests;
    LoopRun part{{nests.begin() + begin, nests.begin() + end},
                 run.scratch,
                 run.location};
    std::erase_if(part.scratch, [&](ContainerId id) {
      const auto touches = [&](const Nest& nest) { return Touches(nest, id); };
      return std::ranges::any_of(nests.first(begin), touches) ||
             std::ranges::any_of(nests.subspan(end), touches) ||
             std::ranges::none_of(part.nests, touches);
    });
    return part;
  }

  // Takes the outermost loop around `culprit` out of the run.
  absl::StatusOr<Body> Divide(const LoopRun& run, ContainerId culprit) {
    const size_t position = FirstToTouch(run, culprit);
    const auto is_inside = [&](size_t other) {
      return CommonLoops(run.nests[position], run.nests[other]) > 0;
    };
    size_t begin = position;
    size_t end = position;
    while (begin > 0 && is_inside(begin - 1)) --begin;
    while (end < run.nests.size() && is_inside(end)) ++end;

    Body body;
    if (begin > 0) {
      ASSIGN_OR_RETURN(body, Rewrite(Part(run, 0, begin)));
    }
    LoopRun loop = Part(run, begin, end);
    std::erase_if(loop.scratch,
                  [&](ContainerId id) { return PrivateLoops(id) == 0; });
    ASSIGN_OR_RETURN(Node node, LoopToCut(run, culprit) == 0
                                    ? InStrips(std::move(loop))
                                    : Opened(std::move(loop), culprit));
    body.push_back(std::move(node));
    if (end < run.nests.size()) {
      ASSIGN_OR_RETURN(Body rest, Rewrite(Part(run, end, run.nests.size())));
      Append(body, std::move(rest));
    }
    return body;
  }

  // Any subscript will do along a loop that no value crosses.
  void SetAxis(LoopRun& run, ContainerId id, size_t axis,
               const SymInt& subscript, const SymInt& extent) {
    sdfg_[id].shape[axis] = extent;
    const auto moved = [&](Memlet memlet) {
      if (memlet.container == id) memlet.subscripts[axis] = subscript;
      return memlet;
    };
    for (Nest& nest : run.nests) {
      for (const Memlet& read : nest.Reads()) {
        if (read.container != id) continue;
        ReplaceRead(nest, read, Scalar::Read(moved(read), sdfg_[id].dtype));
      }
      nest.tasklet.output = moved(nest.tasklet.output);
    }
  }

  // The outermost loop of `run` as it is, around a run of its own.
  absl::StatusOr<Node> Opened(LoopRun run, ContainerId culprit) {
    const Dimension loop = run.nests.front().dimensions.front();
    for (const ContainerId id : run.scratch) {
      for (const size_t axis : AxesAlong(run, id, 0)) {
        SetAxis(run, id, axis, 0, 1);
      }
    }
    const Symbol iterator = WithTypical(
        MakeIterator(UnusedName(sdfg_, "outer"), loop.begin, loop.end),
        FloorDiv(loop.begin + loop.end, 2));
    SubstituteOutermost(run, iterator);
    for (Nest& nest : run.nests) nest.dimensions.erase(nest.dimensions.begin());

    const SymbolScope scope(sdfg_, {iterator});
    ++opened_loops_;
    absl::StatusOr<Body> body = Divide(run, culprit);
    --opened_loops_;
    RETURN_IF_ERROR(body.status());
    return Node{Loop{iterator, loop.begin, loop.end, 1, *std::move(body)},
                run.location};
  }

  // The outermost loop of `run` in strips, each a run of its own.
  absl::StatusOr<Node> InStrips(LoopRun run) {
    const Dimension loop = run.nests.front().dimensions.front();
    std::vector<std::pair<ContainerId, size_t>> cut_axes;
    SymInt bytes_of_iteration;
    SymInt span;
    for (const ContainerId id : run.scratch) {
      if (LoopToCut(run, id) != 0) continue;
      const std::vector<size_t> axes = AxesAlong(run, id, 0);
      span = sdfg_[id].shape[axes.front()];
      for (const size_t axis : axes) SetAxis(run, id, axis, 0, 1);
      bytes_of_iteration = bytes_of_iteration + sdfg_[id].ByteCount();
      cut_axes.emplace_back(id, axes.front());
      in_strips_.insert(id);
    }
    const SymInt length =
        Max(Min(span, FloorDiv(Budget(), Max(bytes_of_iteration, 1))), 2);

    const Dimension strip =
        FreshDimension(sdfg_, "strip", CeilDiv(loop.extent(), length));
    Let first = Let::Of(UnusedName(sdfg_, "strip_begin"), loop.begin, loop.end,
                        Scalar::Index(loop.begin + strip.iterator * length));
    first.symbol = WithTypical(first.symbol, loop.begin);
    Let count = Let::Of(UnusedName(sdfg_, "strip_length"), 1, length,
                        Scalar::Index(loop.end - first.symbol));
    count.symbol = WithTypical(count.symbol, length);

    const Dimension within = MakeDimension(loop.iterator.name, count.symbol);
    SubstituteOutermost(run, first.symbol + within.iterator);
    for (Nest& nest : run.nests) nest.dimensions.front() = within;
    for (const auto& [id, axis] : cut_axes) {
      SetAxis(run, id, axis, within.iterator, length);
    }

    const SymbolScope scope(sdfg_,
                            {strip.iterator, first.symbol, count.symbol});
    ASSIGN_OR_RETURN(Body rest, Rewrite(run));
    Body body = {{std::move(first), run.location},
                 {std::move(count), run.location}};
    Append(body, std::move(rest));
    return Node{Loop{strip.iterator, 0, strip.end, 1, std::move(body)},
                run.location};
  }

  SymInt Budget() const {
    SymInt bytes = kFreeBytes;
    for (const ContainerId id : data_) {
      const SymInt more = bytes + sdfg_[id].ByteCount();
      if (more.valid()) bytes = more;
    }
    return bytes;
  }

  static Symbol WithTypical(Symbol symbol, const SymInt& value) {
    symbol.typical =
        std::clamp(Typical(value), symbol.range.min, symbol.range.max);
    return symbol;
  }

  Sdfg& sdfg_;
  absl::Span<const ContainerId> data_;
  RunRewriter rewrite_;
  absl::flat_hash_map<ContainerId, Expansion> expansions_;
  absl::flat_hash_set<ContainerId> in_strips_;
  size_t opened_loops_ = 0;
};

}  // namespace

absl::StatusOr<Body> RewriteInLimitedScratch(
    Sdfg& sdfg, std::vector<Nest> nests, absl::Span<const Expansion> expansions,
    absl::Span<const ContainerId> data, const SourceLocation& location,
    RunRewriter rewrite) {
  LoopRun run{.nests = std::move(nests), .location = location};
  for (const Expansion& expansion : expansions) {
    if (FirstToTouch(run, expansion.container) < run.nests.size()) {
      run.scratch.push_back(expansion.container);
    }
  }
  return ScratchLimiter(sdfg, expansions, data, rewrite).Rewrite(run);
}

}  // namespace polyloom
