#include "passes/fusion/fusion_group.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "passes/analysis/access_pattern.h"
#include "passes/append.h"
#include "passes/fusion/effects.h"
#include "passes/polyhedral/alignment.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// isl's time grows with the square of this.
constexpr size_t kMaxNests = 16;
constexpr int64_t kEnoughParallelIterations = 32;
// What is short in the example may be long in a call.
constexpr int64_t kModerateExtent = 16;
// A group moves past at most so many others, since that keeps data alive.
constexpr size_t kFarthestMove = 32;

using Candidate = FusionCandidate;
using CommonLoop = FusionCandidate::CommonLoop;

// AlignedDimensions(), which asks isl once for identical layers.
class Aligner {
 public:
  using Answer = absl::StatusOr<std::optional<DimensionPairs>>;

  Answer Align(const Nest& earlier, const Nest& later) {
    Body form;
    std::vector<ContainerId> ids;
    for (const Nest* nest : {&earlier, &later}) {
      form.push_back({Map{nest->dimensions, {{nest->tasklet}}}});
      EditEachMemlet(form.back(), [&](Memlet& memlet, Access) {
        memlet.container = static_cast<ContainerId>(
            PositionAfterAdding(ids, memlet.container));
      });
    }
    const size_t position = PositionAfterAdding(forms_, form);
    if (position == answers_.size()) {
      answers_.push_back(AlignedDimensions(earlier, later));
    }
    return answers_[position];
  }

 private:
  std::vector<Body> forms_;
  std::vector<Answer> answers_;
};

// Nodes that move together: those of a candidate, or any one other node.
struct Unit {
  void Add(Node node) {
    effects.Include(Effects(node));
    nodes.push_back(std::move(node));
  }
  bool KeepsOrderWith(const Unit& other) const {
    return effects.KeepsOrderWith(other.effects);
  }

  std::optional<Candidate> candidate;
  Body nodes;
  Effects effects;
};

class Grouper {
 public:
  Grouper(const Body& body, FusionRule pays, bool shares_reads)
      : body_(body), pays_(pays), shares_reads_(shares_reads) {}

  // Of neighbours.
  std::vector<Candidate> Candidates() const;

  // Joins the unit at `later` to one that it depends on, and returns where the
  // two are now.
  std::optional<size_t> JoinEarlier(std::vector<Unit>& units,
                                    size_t later) const {
    if (!units[later].candidate) return std::nullopt;
    const auto second = units.begin() + static_cast<ptrdiff_t>(later);
    const auto limit =
        second - static_cast<ptrdiff_t>(std::min(later, kFarthestMove));
    bool can_rise = true;
    for (auto first = second; first != limit;) {
      if (!(--first)->KeepsOrderWith(*second)) continue;
      const bool rises = std::exchange(can_rise, false);
      const auto stops_first = [&](const Unit& between) {
        return first->KeepsOrderWith(between);
      };
      if (!first->candidate ||
          (!rises && std::any_of(first + 1, second, stops_first))) {
        continue;
      }
      std::optional<Candidate> joined =
          Join(*first->candidate, *second->candidate);
      if (!joined) continue;
      first->candidate = std::move(joined);
      for (Node& node : second->nodes) first->Add(std::move(node));
      if (!rises) std::rotate(first, first + 1, second);
      const size_t position = rises ? first - units.begin() : later - 1;
      units.erase(second);
      return position;
    }
    return std::nullopt;
  }

 private:
  std::vector<Candidate> Singles() const {
    std::vector<Candidate> singles;
    for (size_t position = 0; position < body_.size(); ++position) {
      const std::optional<Nest> nest = AsNest(body_[position]);
      if (!nest) continue;
      singles.push_back({position, {*nest}, {}});
      for (const Dimension& dimension : nest->Kept()) {
        singles.back().loops.push_back({dimension});
      }
    }
    return singles;
  }

  // Joins each candidate to the one before it, where `wanted` and possible.
  template <typename Wanted>
  std::vector<Candidate> JoinNeighbours(std::vector<Candidate> candidates,
                                        Wanted wanted) const {
    std::vector<Candidate> result;
    for (Candidate& next : candidates) {
      std::optional<Candidate> joined;
      if (!result.empty() &&
          result.back().position + result.back().nests.size() ==
              next.position &&
          wanted(result.back(), next)) {
        joined = Join(result.back(), next);
      }
      if (joined) result.pop_back();
      result.push_back(joined ? *std::move(joined) : std::move(next));
    }
    return result;
  }

  std::optional<Candidate> Join(const Candidate& a, const Candidate& b) const {
    if (a.nests.size() + b.nests.size() > kMaxNests) return std::nullopt;
    Candidate joined{a.position, a.nests, CommonLoops(a, b)};
    joined.nests.insert(joined.nests.end(), b.nests.begin(), b.nests.end());
    if (!pays_(a, b, joined)) return std::nullopt;
    return joined;
  }

  // None if the two have nothing in common, or isl cannot tell.
  std::vector<CommonLoop> CommonLoops(const Candidate& a,
                                      const Candidate& b) const {
    std::vector<CommonLoop> loops;
    for (const CommonLoop& of_a : a.loops) {
      for (const CommonLoop& of_b : b.loops) {
        loops.push_back(of_a);
        loops.back().insert(loops.back().end(), of_b.begin(), of_b.end());
      }
    }
    bool is_dependent = false;
    for (size_t i = 0; i < a.nests.size(); ++i) {
      for (size_t j = 0; j < b.nests.size() && !loops.empty(); ++j) {
        if (!MayConflict(a.nests[i], b.nests[j])) continue;
        const auto aligned = aligner_.Align(a.nests[i], b.nests[j]);
        if (!aligned.ok()) return {};
        if (!aligned->has_value()) continue;
        is_dependent = true;
        std::erase_if(loops, [&](const CommonLoop& loop) {
          return std::ranges::count(
                     **aligned, std::pair(loop[i], loop[a.nests.size() + j])) ==
                 0;
        });
      }
    }
    if (!is_dependent) {
      std::erase_if(loops, [&](const CommonLoop& loop) {
        return !shares_reads_ ||
               !ReduceOneSlice(a.nests.back(), loop[a.nests.size() - 1],
                               b.nests.back(), loop.back());
      });
    }
    return WithoutOverlap(loops);
  }

  // Whether both nests reduce the same slice of an array in an iteration.
  static bool ReduceOneSlice(const Nest& a, const Dimension& of_a,
                             const Nest& b, const Dimension& of_b) {
    const auto slices = [](const Nest& nest, const Dimension& loop) {
      std::vector<std::pair<ContainerId, ptrdiff_t>> axes;
      for (const Memlet& read : nest.Reads()) {
        const Indices& all = read.subscripts;
        const auto axis = std::ranges::find(all, SymInt(loop.iterator));
        if (axis != all.end() && !nest.Reduced().empty() &&
            Uses(read, nest.Reduced().back())) {
          axes.emplace_back(read.container, axis - all.begin());
        }
      }
      return axes;
    };
    const auto first = slices(a, of_a);
    return of_a.end == of_b.end &&
           std::ranges::find_first_of(first, slices(b, of_b)) != first.end();
  }

  static bool MayConflict(const Nest& a, const Nest& b) {
    const auto touches_output = [](const Nest& user, const Nest& writer) {
      const ContainerId id = writer.tasklet.output.container;
      return user.tasklet.output.container == id ||
             std::ranges::count(user.Reads(), id, &Memlet::container) > 0;
    };
    return touches_output(a, b) || touches_output(b, a);
  }

  // A diagonal aligns one dimension with two.
  static std::vector<CommonLoop> WithoutOverlap(
      const std::vector<CommonLoop>& loops) {
    std::vector<CommonLoop> kept;
    for (const CommonLoop& loop : loops) {
      if (std::ranges::none_of(kept, [&](const CommonLoop& other) {
            return other.front() == loop.front() || other.back() == loop.back();
          })) {
        kept.push_back(loop);
      }
    }
    return kept;
  }

  const Body& body_;
  FusionRule pays_;
  // Whether independent reductions join, to read their data from the cache.
  bool shares_reads_;
  mutable Aligner aligner_;
};

// The nests that do most of the work keep their best loop for the lanes.
void ReserveVectorLoops(const Sdfg& sdfg, const Target& target,
                        Candidate& group) {
  const auto points = [](const Nest& nest) {
    double count = 1;
    for (const SymInt& extent : ExtentsOf(nest.dimensions)) {
      count *= static_cast<double>(std::min(
          std::max(Typical(extent), kModerateExtent), extent.Bounds().max));
    }
    return count;
  };
  const double most = points(std::ranges::max(group.nests, {}, points));
  for (size_t i = 0; i < group.nests.size(); ++i) {
    if (points(group.nests[i]) <= most / 2) continue;
    const std::optional<Dimension> lanes =
        ChooseVectorDimension(sdfg, group.nests[i], target, /*can_pack=*/false);
    std::erase_if(group.loops,
                  [&](const CommonLoop& loop) { return loop[i] == lanes; });
  }
}

// Gives the dimensions of each common loop one name.
FusionGroup Unify(Candidate candidate) {
  FusionGroup group{candidate.position, std::move(candidate.nests), {}};
  if (group.nests.size() == 1) return group;
  for (const CommonLoop& loop : candidate.loops) {
    const Dimension& shared = group.shared.emplace_back(MakeDimension(
        absl::StrCat("#", group.shared.size()), loop.front().end));
    for (size_t i = 0; i < loop.size(); ++i) {
      Nest& nest = group.nests[i];
      nest.tasklet =
          Substitute(nest.tasklet, {{loop[i].iterator.name, shared.iterator}});
      std::ranges::replace(nest.dimensions, loop[i], shared);
    }
  }
  return group;
}

std::vector<Candidate> Grouper::Candidates() const {
  // The fill that starts a reduction depends on nothing before it, so it joins
  // its reduction first.
  std::vector<Candidate> candidates =
      JoinNeighbours(Singles(), [](const Candidate& a, const Candidate& b) {
        return b.nests[0].IsReduction() &&
               a.nests.back().tasklet.output.container ==
                   b.nests[0].tasklet.output.container;
      });
  return JoinNeighbours(
      std::move(candidates),
      [](const Candidate&, const Candidate&) { return true; });
}

}  // namespace

std::vector<ContainerId> ScratchOf(const Sdfg& sdfg, const Usage& usage,
                                   const FusionGroup& group) {
  const auto is_inside = [&](size_t position) {
    return position >= group.position &&
           position < group.position + group.nests.size();
  };
  std::vector<ContainerId> scratch;
  for (const Nest& nest : group.nests) {
    const ContainerId id = nest.tasklet.output.container;
    if (sdfg[id].role == Role::kTemporary &&
        std::ranges::all_of(usage.Readers(id), is_inside) &&
        std::ranges::all_of(usage.Writers(id), is_inside) &&
        std::ranges::count(scratch, id) == 0) {
      scratch.push_back(id);
    }
  }
  return scratch;
}

Dimensions FusionCandidate::SharedBy(size_t nest) const {
  Dimensions shared;
  for (const CommonLoop& loop : loops) shared.push_back(loop[nest]);
  return shared;
}

std::vector<FusionGroup> FindFusionGroups(const Sdfg& sdfg,
                                          const Target& target) {
  const auto iterations = [](const Candidate& candidate) {
    return TypicalCount(candidate.SharedBy(0));
  };
  const auto pays = [&](const Candidate& a, const Candidate& b,
                        Candidate& joined) {
    ReserveVectorLoops(sdfg, target, joined);
    const int64_t needed = std::min({kEnoughParallelIterations,
                                     std::max(iterations(a), int64_t{1}),
                                     std::max(iterations(b), int64_t{1})});
    return !joined.loops.empty() && iterations(joined) >= needed;
  };
  std::vector<FusionGroup> groups;
  for (Candidate& candidate :
       Grouper(sdfg.body, pays, /*shares_reads=*/true).Candidates()) {
    groups.push_back(Unify(std::move(candidate)));
  }
  return groups;
}

std::vector<FusionGroup> GatherFusionGroups(Body& body, FusionRule pays) {
  const Grouper grouper(body, pays, /*shares_reads=*/false);
  std::vector<Candidate> candidates = grouper.Candidates();
  std::vector<Unit> units;
  auto next = candidates.begin();
  for (size_t position = 0; position < body.size();) {
    Unit& unit = units.emplace_back();
    if (next != candidates.end() && next->position == position) {
      unit.candidate = std::move(*next++);
    }
    const size_t count = unit.candidate ? unit.candidate->nests.size() : 1;
    while (unit.nodes.size() < count) unit.Add(std::move(body[position++]));
    for (std::optional<size_t> grown = units.size() - 1; grown;) {
      grown = grouper.JoinEarlier(units, *grown);
    }
  }

  body.clear();
  std::vector<FusionGroup> groups;
  for (Unit& unit : units) {
    if (unit.candidate) {
      unit.candidate->position = body.size();
      groups.push_back(Unify(*std::move(unit.candidate)));
    }
    Append(body, std::move(unit.nodes));
  }
  return groups;
}

}  // namespace polyloom
