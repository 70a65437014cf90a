#include "passes/loops/loop_remarks.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "passes/analysis/bounds.h"
#include "passes/append.h"
#include "passes/loops/loop_cost.h"
#include "passes/polyhedral/conflicts.h"
#include "passes/polyhedral/dependence_graph.h"
#include "passes/polyhedral/plan_parts.h"

namespace polyloom {
namespace {

// A conflict, and the nests of its two accesses.
struct Witness : Conflict {
  const Nest* first;
  const Nest* second;

  bool IsReduction() const {
    return earlier.reduction && earlier.reduction == later.reduction;
  }
};

// What isl finds in one loop around a nest.
struct Verdict {
  bool is_independent = false;
  Sentence dependence;  // Empty if isl has found no example.
  Sentence against_tiles;
};

// Whether two iterations may touch one element of an array.
bool ReusesElements(const Nest& nest) {
  const std::vector<Memlet> memlets = nest.Memlets();
  return std::ranges::any_of(memlets, [&](const Memlet& memlet) {
    const auto moves_it = [&](const Dimension& d) { return Uses(memlet, d); };
    const auto is_neighbour = [&](const Memlet& other) {
      return other.container == memlet.container &&
             other.subscripts != memlet.subscripts;
    };
    return !memlet.subscripts.empty() &&
           (!std::ranges::all_of(nest.dimensions, moves_it) ||
            std::ranges::any_of(memlets, is_neighbour));
  });
}

class Inquiry {
 public:
  Inquiry(const Sdfg& sdfg, const SearchedNests& searched,
          absl::Span<const Remark> said, const ScheduleOptions& options)
      : sdfg_(sdfg),
        searched_(searched),
        nests_(searched.nests),
        said_(said),
        options_(options),
        verdicts_(nests_.size()) {}

  void Run() && {
    const auto graph = DependenceGraph::Of(nests_, options_.float_mode);
    if (!graph.ok()) return;
    JudgeLoops(*graph, 0);
    for (size_t i = 0; i < nests_.size(); ++i) {
      const Nest& nest = nests_[i];
      remarks_ = options_.remarks.For(PointCount(nest));
      if (nest.dimensions.empty()) {
        remarks_.Done(Topic::kNote, nest.location, "it is in no loop");
      }
      if (verdicts_[i].empty()) continue;
      AgainstFusion(i);
      if (!WasSaid(Topic::kTiled, nest)) AgainstTiles(nest, verdicts_[i]);
      if (!WasSaid(Topic::kVectorized, nest))
        AgainstVectors(nest, verdicts_[i]);
      if (!WasSaid(Topic::kParallel, nest)) AgainstThreads(nest, verdicts_[i]);
    }
  }

 private:
  bool WasSaid(Topic topic, const Nest& nest,
               const Nest* about = nullptr) const {
    return std::ranges::any_of(said_, [&](const Remark& remark) {
      return remark.topic == topic && remark.location == nest.location &&
             (about == nullptr || std::ranges::count(remark.text.back().places,
                                                     about->location) > 0);
    });
  }

  void Forbid(Topic topic, const Nest& nest, Sentence why) const {
    if (why.empty()) why = Say("isl could not rule out a dependence");
    remarks_.Add({topic, Outcome::kForbidden, nest.location, std::move(why)});
  }

  // About the next statement that reads the result.
  void AgainstFusion(size_t position) const {
    const Nest& nest = nests_[position];
    const auto* reader = std::find_if(
        nests_.begin() + position, nests_.end(), [&](const Nest& other) {
          return other.location != nest.location &&
                 std::ranges::count(other.Reads(),
                                    nest.tasklet.output.container,
                                    &Memlet::container) > 0;
        });
    if (reader == nests_.end() || WasSaid(Topic::kFused, nest, reader) ||
        reader->dimensions.size() != nest.dimensions.size()) {
      return;
    }
    const size_t depth = CommonLoops(nest, *reader);
    if (depth == nest.dimensions.size()) {
      return remarks_.Missed(Topic::kFused, nest.location,
                             "its loop was split, so that ", reader->location,
                             " has loops of its own");
    }
    std::vector<Witness> witnesses = Witnesses(*reader, nest, depth);
    std::erase_if(witnesses, [&](const Witness& w) { return MayReorder(w); });
    if (witnesses.empty() || LoopOf(nest.dimensions[depth]).step != 1 ||
        LoopOf(reader->dimensions[depth]).step != 1) {
      return remarks_.Missed(
          Topic::kFused, nest.location, reader->location,
          " reads its result, but their innermost loops were not joined");
    }
    const Witness worst = std::ranges::max(witnesses, {}, [](const Witness& w) {
      return std::pair(w.is_certain, !w.earlier_writes);
    });
    Forbid(
        Topic::kFused, nest,
        Say("in one loop with ", reader->location, ", ",
            Spell(worst.earlier, *reader, nest),
            worst.is_certain ? " would " : " might ",
            worst.earlier_writes ? "overwrite" : "read",
            Original(worst.later).rank() == 0 ? " the variable" : " an element",
            " before ", Spell(worst.later, nest, nest),
            worst.later_writes ? " writes it" : " reads it"));
  }

  void AgainstTiles(const Nest& nest, const std::vector<Verdict>& loops) const {
    const auto because = [&](const char* reason) {
      remarks_.Missed(Topic::kTiled, nest.location, reason);
    };
    if (nest.dimensions.size() < 2) return because("it is in only one loop");
    if (!ReusesElements(nest)) return because("it uses each element only once");
    for (const Verdict& loop : loops) {
      if (loop.against_tiles.empty()) continue;
      Forbid(Topic::kTiled, nest,
             Say("rectangular tiles would reverse a dependence: ",
                 loop.against_tiles));
      break;
    }
    because("the search found no tiles that pay");
  }

  // The vectorizer speaks for itself, and sees all loops but those in order.
  void AgainstVectors(const Nest& nest,
                      const std::vector<Verdict>& loops) const {
    const auto blamed =
        std::find_if(loops.rbegin(), loops.rend(),
                     [](const Verdict& loop) { return !loop.is_independent; });
    if (blamed != loops.rend()) {
      return Forbid(Topic::kVectorized, nest, blamed->dependence);
    }
    remarks_.Missed(Topic::kVectorized, nest.location,
                    "its innermost loop runs in order");
  }

  void AgainstThreads(const Nest& nest,
                      const std::vector<Verdict>& loops) const {
    double work = PointCount(nest) *
                  static_cast<double>(PostOrder(nest.tasklet.value).size() + 1);
    for (size_t depth = 0; depth < loops.size(); ++depth) {
      const Dimension& loop = nest.dimensions[depth];
      if (loops[depth].is_independent) {
        return remarks_.Missed(
            Topic::kParallel, nest.location, "loop ", SourceName(loop),
            " is independent, but threads do not pay for ", About(work),
            " operations", depth > 0 ? " at a time" : "");
      }
      Forbid(Topic::kParallel, nest, loops[depth].dependence);
      work /= static_cast<double>(TypicalSpan(loop.iterator, nest.dimensions));
    }
  }

  // A loop holds a nest up only through the cycles that the nest is part of.
  void JudgeLoops(const DependenceGraph& graph, size_t depth) {
    for (const DependenceGraph& cycle : graph.Components()) {
      LoopValues loop;
      for (const Member& member : cycle.members()) {
        const Dimensions& dimensions = nests_[member.nest].dimensions;
        if (depth < dimensions.size())
          loop[member.nest] = dimensions[depth].iterator;
      }
      if (loop.size() < cycle.members().size()) continue;
      const bool is_independent = cycle.Test(loop) == Carries::kNothing;
      std::vector<Witness> witnesses;
      for (const Member& a : cycle.members()) {
        for (const Member& b : cycle.members()) {
          if (is_independent) break;
          Append(witnesses, Witnesses(nests_[a.nest], nests_[b.nest], depth));
        }
      }
      for (const Member& member : cycle.members()) {
        verdicts_[member.nest].push_back(
            is_independent ? Verdict{true}
                           : Blame(nests_[member.nest], depth, witnesses));
      }
      JudgeLoops(cycle.Inside(loop), depth + 1);
    }
  }

  static std::vector<Witness> Witnesses(const Nest& first, const Nest& second,
                                        size_t depth) {
    std::vector<Witness> witnesses;
    if (const auto conflicts = FindConflicts(first, second, depth);
        conflicts.ok()) {
      for (const Conflict& conflict : *conflicts) {
        witnesses.push_back({conflict, &first, &second});
      }
    }
    return witnesses;
  }

  bool MayReorder(const Witness& witness) const {
    return witness.IsReduction() &&
           polyloom::MayReorder(*witness.second, options_.float_mode);
  }

  Verdict Blame(const Nest& nest, size_t depth,
                std::vector<Witness> witnesses) const {
    // The best example is a value that is sure to flow, into the nest itself.
    std::ranges::stable_sort(witnesses, {}, [&](const Witness& w) {
      return std::tuple(MayReorder(w), !w.is_certain,
                        !w.earlier_writes || w.later_writes, w.second != &nest,
                        w.first != &nest);
    });
    const std::string loop = SourceName(nest.dimensions[depth]);
    Verdict verdict;
    if (!witnesses.empty())
      verdict.dependence = Carried(witnesses[0], nest, loop);
    const auto backwards = std::ranges::find_if(
        witnesses,
        [&](const Witness& w) { return w.goes_backwards && !MayReorder(w); });
    if (backwards != witnesses.end())
      verdict.against_tiles = Carried(*backwards, nest, loop);
    return verdict;
  }

  Sentence Carried(const Witness& witness, const Nest& about,
                   const std::string& loop) const {
    const Sentence earlier = Spell(witness.earlier, *witness.first, about);
    const Sentence later = Spell(witness.later, *witness.second, about);
    if (witness.IsReduction() && earlier == later) {
      return Say("iterations of ", loop, witness.is_certain ? "" : " may",
                 " accumulate into the same ", later);
    }
    if (Original(witness.later).rank() == 0) {
      return Say(later, witness.is_certain ? " is " : " may be ",
                 witness.later_writes ? "assigned" : "read",
                 " after an earlier iteration of ", loop, " has ",
                 witness.earlier_writes ? "assigned" : "read", " it",
                 Where(*witness.first, about));
    }
    const std::string verb = !witness.later_writes     ? "read"
                             : witness.later.reduction ? "update"
                                                       : "overwrite";
    return Say(later, " ", witness.is_certain ? verb + "s" : "may " + verb,
               " an element that ", earlier,
               witness.earlier_writes ? " wrote" : " read",
               " in an earlier iteration of ", loop);
  }

  static Sentence Where(const Nest& nest, const Nest& about) {
    return nest.location == about.location ? Sentence()
                                           : Say(" (", nest.location, ")");
  }

  // `memlet` of `nest`, as the source has it.
  Sentence Spell(const Memlet& memlet, const Nest& nest,
                 const Nest& about) const {
    const Container& original = Original(memlet);
    std::string text = original.name;
    for (SymInt subscript :
         absl::MakeSpan(memlet.subscripts).last(original.shape.size())) {
      for (const Dimension& dimension : nest.dimensions) {
        subscript = LoopOf(dimension).Restore(subscript);
      }
      absl::StrAppend(&text, "[", subscript.ToString(), "]");
    }
    return Say(Sentence{{.text = text, .is_access = true}}, Where(nest, about));
  }

  const Container& Original(const Memlet& memlet) const {
    const auto* own = std::ranges::find(searched_.expansions, memlet.container,
                                        &Expansion::container);
    return sdfg_[own == searched_.expansions.end() ? memlet.container
                                                   : own->original];
  }

  const SourceLoop& LoopOf(const Dimension& dimension) const {
    return *std::ranges::find_if(searched_.loops, [&](const SourceLoop& loop) {
      return loop.counter.name == dimension.iterator.name;
    });
  }

  const Sdfg& sdfg_;
  const SearchedNests& searched_;
  const absl::Span<const Nest> nests_;
  const absl::Span<const Remark> said_;
  const ScheduleOptions& options_;
  Remarks remarks_;                             // For the nest at hand.
  std::vector<std::vector<Verdict>> verdicts_;  // By nest and depth.
};

}  // namespace

void RemarkOnObstacles(const Sdfg& sdfg, const SearchedNests& searched,
                       absl::Span<const Remark> said,
                       const ScheduleOptions& options) {
  Inquiry(sdfg, searched, said, options).Run();
}

}  // namespace polyloom
