#include "compiler/explain/statements.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/explain/explanation.h"
#include "frontends/c/region.h"
#include "passes/graph/remove_dead_nodes.h"
#include "passes/loops/optimize_loops.h"
#include "passes/polyhedral/conflicts.h"
#include "passes/polyhedral/dependence_graph.h"
#include "sdfg/traverse.h"

namespace polyloom::explain {
namespace {

using absl::StrCat;

// ExtractNests() calls the dimension for loop i "i'3".
bool IsDimensionOf(const Level& loop, const Dimension& dimension) {
  return dimension.iterator.name.starts_with(loop.dimension.iterator.name +
                                             "'");
}

// Undoes the way in which ExtractNests() makes loops count upwards by ones.
SymInt InSourceTerms(SymInt value, const Nest& nest,
                     const std::vector<Level>& loops) {
  for (const Level& loop : loops) {
    const auto found = std::ranges::find_if(
        nest.dimensions,
        [&](const Dimension& d) { return IsDimensionOf(loop, d); });
    if (found == nest.dimensions.end()) continue;
    const std::string& name = found->iterator.name;
    const bool is_unit = loop.step == 1 || loop.step == -1;
    const SymInt distance =
        loop.dimension.iterator - (is_unit ? 0 : loop.dimension.begin);
    const std::optional<int64_t> factor = Coefficient(value, name);
    value = factor && *factor % loop.step == 0
                ? value - found->iterator * SymInt(*factor) +
                      distance * (*factor / loop.step)
                : Substitute(value, {{name, FloorDiv(distance, loop.step)}});
  }
  return value;
}

// A conflict, and the nests of its two accesses.
struct Witness {
  const Nest* earlier;
  const Nest* later;
  Conflict conflict;
};

// Prepares a copy of the source as the optimizer does, so that it finds the
// dependences that the optimizer had to respect, and no others. In that copy,
// the line of each node is its position among `nodes_`.
class Analyzer {
 public:
  Analyzer(const Trace& trace, FloatMode float_mode)
      : trace_(trace), float_mode_(float_mode), sdfg_(trace.source) {
    for (Placement& source : Place(trace.source)) {
      statements_.push_back({std::move(source)});
    }
    size_t statement = 0;
    for (size_t i = 0; i < sdfg_.body.size(); ++i) {
      ForEachNode(trace.source.body[i], [&](const Node& node) {
        nodes_.push_back({&node, statement});
        statement += statement < statements_.size() &&
                     statements_[statement].source.node == &node;
      });
    }
    int64_t line = 0;
    for (Node& root : sdfg_.body) {
      EditEachNode(root, [&](Node& node) { node.location = {.line = line++}; });
    }
  }

  std::vector<Statement> Run() && {
    RemoveDeadNodes(sdfg_);
    const auto start_run = [&](const SourceLocation& tag) {
      for (size_t i = Origin(tag).statement; i < statements_.size(); ++i) {
        statements_[i].run = Origin(tag).node->location.ToString();
      }
    };
    const Remarks refusals(
        [&](const Remark& remark) { start_run(remark.location); });
    RewriteLoopRuns(sdfg_, {.float_mode = float_mode_, .remarks = refusals},
                    [&](const LoopRun& run) {
                      refusals.Flush();
                      start_run(run.location);
                      Analyze(run.nests);
                      return Body();
                    });
    refusals.Flush();
    for (size_t i = 0; i < statements_.size(); ++i) {
      if (is_unknown_.contains(i)) statements_[i].loops.reset();
    }
    return std::move(statements_);
  }

 private:
  struct SourceNode {
    const Node* node;
    // The node's own position, or else that of the next statement.
    size_t statement;
  };

  const SourceNode& Origin(const SourceLocation& tag) const {
    return nodes_[static_cast<size_t>(tag.line)];
  }
  // A nest may also store the condition of a branch.
  bool IsStatement(const Nest& nest) const {
    return Origin(nest.location).node->As<Tasklet>() != nullptr;
  }
  size_t PositionOf(const Nest& nest) const {
    return std::min(Origin(nest.location).statement, statements_.size() - 1);
  }
  const std::vector<Level>& LoopsOf(const Nest& nest) const {
    return statements_[PositionOf(nest)].source.levels;
  }

  void Analyze(const std::vector<Nest>& nests) {
    const auto graph = DependenceGraph::Of(nests, float_mode_);
    if (!graph.ok()) return;
    for (const Nest& nest : nests) {
      if (!IsStatement(nest)) continue;
      statements_[PositionOf(nest)].loops.emplace(LoopsOf(nest).size());
    }
    AnalyzeLevel(nests, *graph, 0);
    for (const Nest& first : nests) {
      for (const Nest& second : nests) {
        if (IsStatement(first) && IsStatement(second) &&
            PositionOf(first) < PositionOf(second)) {
          AnalyzeFusion(first, second);
        }
      }
    }
  }

  // A loop holds a statement up only through the cycles that it is part of.
  void AnalyzeLevel(const std::vector<Nest>& nests,
                    const DependenceGraph& graph, size_t depth) {
    for (const DependenceGraph& cycle : graph.Components()) {
      std::vector<const Nest*> members;
      LoopValues loop;
      for (const Member& member : cycle.members()) {
        const Nest& nest = *members.emplace_back(&nests[member.nest]);
        if (depth < nest.dimensions.size()) {
          loop[member.nest] = nest.dimensions[depth].iterator;
        }
      }
      if (loop.size() < members.size()) {
        if (!loop.empty()) GiveUp(members);
        continue;
      }
      NoteWork(members, depth);
      if (cycle.Test(loop) != Carries::kNothing) Blame(members, depth);
      AnalyzeLevel(nests, cycle.Inside(loop), depth + 1);
    }
  }

  // The position among the source's loops of one of a nest's dimensions.
  size_t SourceDepth(const Nest& nest, size_t depth) const {
    const std::vector<Level>& levels = LoopsOf(nest);
    return std::ranges::find_if(levels,
                                [&](const Level& loop) {
                                  return IsDimensionOf(loop,
                                                       nest.dimensions[depth]);
                                }) -
           levels.begin();
  }

  void NoteWork(const std::vector<const Nest*>& cycle, size_t depth) {
    std::map<size_t, size_t> depths;  // By statement.
    for (const Nest* nest : cycle) {
      if (IsStatement(*nest))
        depths[PositionOf(*nest)] = SourceDepth(*nest, depth);
    }
    double work = 0;
    for (const auto& [position, own] : depths)
      work += statements_[position].source.work;
    for (const auto& [position, own] : depths) {
      Statement& statement = statements_[position];
      double& noted = (*statement.loops)[own].work;
      noted = std::max(
          noted, work / std::max(statement.source.levels[own].starts, 1.0));
    }
  }

  void GiveUp(const std::vector<const Nest*>& nests) {
    for (const Nest* nest : nests) is_unknown_.insert(PositionOf(*nest));
  }

  void Blame(const std::vector<const Nest*>& cycle, size_t depth) {
    std::vector<Witness> witnesses;
    for (const Nest* earlier : cycle) {
      for (const Nest* later : cycle) {
        const auto conflicts = FindConflicts(*earlier, *later, depth);
        if (!conflicts.ok()) return GiveUp(cycle);
        for (const Conflict& conflict : *conflicts) {
          witnesses.push_back({earlier, later, conflict});
        }
      }
    }
    if (witnesses.empty()) return GiveUp(cycle);
    for (const Nest* nest : cycle) {
      if (!IsStatement(*nest)) continue;
      Statement& statement = statements_[PositionOf(*nest)];
      const size_t own = SourceDepth(*nest, depth);
      SourceLoop& loop = (*statement.loops)[own];
      std::ranges::stable_sort(
          witnesses, std::greater{},
          [&](const Witness& witness) { return Merit(witness, *nest); });
      const std::string& name = statement.LoopName(own);
      if (loop.dependence.empty()) {
        loop.dependence = Carried(witnesses.front(), *nest, name);
      }
      const auto backwards =
          std::ranges::find_if(witnesses, [&](const Witness& witness) {
            return witness.conflict.goes_backwards && !MayReorder(witness);
          });
      if (backwards != witnesses.end()) {
        loop.against_tiles = Carried(*backwards, *nest, name);
      }
    }
  }

  void AnalyzeFusion(const Nest& first, const Nest& second) {
    const size_t depth = CommonLoops(first, second);
    const auto counts_up = [&](const Nest& nest) {
      return depth < nest.dimensions.size() &&
             std::ranges::any_of(
                 LoopsOf(nest),
                 [&](const Level& loop) {
                   return IsDimensionOf(loop, nest.dimensions[depth]) &&
                          loop.step == 1;
                 });
    };
    if (first.dimensions.size() != second.dimensions.size() ||
        !counts_up(first) || !counts_up(second)) {
      return;
    }
    const auto conflicts = FindConflicts(second, first, depth);
    if (!conflicts.ok()) return;
    std::string& text =
        statements_[PositionOf(first)].against_fusion[PositionOf(second)];
    std::vector<Witness> witnesses;
    for (const Conflict& conflict : *conflicts) {
      witnesses.push_back({&second, &first, conflict});
      if (MayReorder(witnesses.back())) witnesses.pop_back();
    }
    if (witnesses.empty()) return;
    const Conflict conflict =
        std::ranges::max(witnesses, {}, [&](const Witness& witness) {
          return std::pair(witness.conflict.is_certain,
                           !witness.conflict.earlier_writes);
        }).conflict;
    text = StrCat(
        Spell(conflict.earlier, second, first),
        conflict.is_certain ? " would " : " might ",
        conflict.earlier_writes ? "overwrite" : "read",
        IsScalar(conflict) ? " the variable before " : " an element before ",
        Spell(conflict.later, first, first),
        conflict.later_writes ? " writes it" : " reads it");
  }

  static bool IsReduction(const Conflict& conflict) {
    return conflict.earlier.reduction &&
           conflict.earlier.reduction == conflict.later.reduction;
  }
  bool IsScalar(const Conflict& conflict) const {
    const Container* original = OriginalOf(sdfg_[conflict.later.container]);
    return original == nullptr || original->rank() == 0;
  }
  bool MayReorder(const Witness& witness) const {
    return IsReduction(witness.conflict) &&
           (float_mode_ == FloatMode::kRelaxed ||
            !IsFloat(witness.later->tasklet.value.dtype()));
  }

  // Best is a value that is sure to flow, into the nest itself.
  std::tuple<bool, bool, bool, bool, bool> Merit(const Witness& witness,
                                                 const Nest& nest) const {
    const Conflict& conflict = witness.conflict;
    return {!MayReorder(witness), conflict.is_certain,
            conflict.earlier_writes && !conflict.later_writes,
            witness.later == &nest, witness.earlier == &nest};
  }

  std::string Carried(const Witness& witness, const Nest& about,
                      const std::string& loop) const {
    const Conflict& conflict = witness.conflict;
    const std::string earlier =
        Spell(conflict.earlier, *witness.earlier, about);
    const std::string later = Spell(conflict.later, *witness.later, about);
    if (IsReduction(conflict) && earlier == later) {
      return StrCat("iterations of ", loop, conflict.is_certain ? "" : " may",
                    " accumulate into the same ", later);
    }
    if (IsScalar(conflict)) {
      return StrCat(later, conflict.is_certain ? " is " : " may be ",
                    conflict.later_writes ? "assigned" : "read",
                    " after an earlier iteration of ", loop, " has ",
                    conflict.earlier_writes ? "assigned" : "read", " it",
                    Where(*witness.earlier, about));
    }
    const std::string verb = !conflict.later_writes     ? "read"
                             : conflict.later.reduction ? "update"
                                                        : "overwrite";
    return StrCat(later, " ", conflict.is_certain ? verb + "s" : "may " + verb,
                  " an element that ", earlier,
                  conflict.earlier_writes ? " wrote" : " read",
                  " in an earlier iteration of ", loop);
  }

  // The place of `nest`, unless that is the place of `about`.
  std::string Where(const Nest& nest, const Nest& about) const {
    const SourceLocation& place = Origin(nest.location).node->location;
    const SourceLocation& here = Origin(about.location).node->location;
    return place == here ? "" : StrCat(" (", RelativeTitle(here, place), ")");
  }

  std::string Spell(const Memlet& memlet, const Nest& nest,
                    const Nest& about) const {
    const std::string where = Where(nest, about);
    const Container* original = OriginalOf(sdfg_[memlet.container]);
    if (original == nullptr) return "the condition" + where;
    Indices subscripts;
    for (const SymInt& subscript :
         absl::MakeSpan(memlet.subscripts).last(original->shape.size())) {
      subscripts.push_back(InSourceTerms(subscript, nest, LoopsOf(nest)));
    }
    const std::string text = c_frontend::Spell(original->name, subscripts);
    const auto spelled = trace_.spellings.find(text);
    return (spelled == trace_.spellings.end() ? text : spelled->second) + where;
  }

  // A private copy is named after its original, and has more leading axes.
  const Container* OriginalOf(const Container& container) const {
    const Container* best = nullptr;
    for (const Container& candidate : trace_.source.containers()) {
      if (candidate.name == container.name) return &candidate;
      if (container.name.starts_with(candidate.name + "_own") &&
          candidate.rank() <= container.rank() &&
          (best == nullptr || candidate.name.size() > best->name.size())) {
        best = &candidate;
      }
    }
    return best;
  }

  const Trace& trace_;
  const FloatMode float_mode_;
  Sdfg sdfg_;
  std::vector<SourceNode> nodes_;
  std::vector<Statement> statements_;
  std::set<size_t> is_unknown_;
};

}  // namespace

std::vector<Statement> AnalyzeStatements(const Trace& trace,
                                         FloatMode float_mode) {
  return Analyzer(trace, float_mode).Run();
}

}  // namespace polyloom::explain
