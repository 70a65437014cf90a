#include "passes/polyhedral/plan_remarks.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/str_join.h"
#include "passes/polyhedral/plan_parts.h"

namespace polyloom {

void GeneratedLoops::Open(const Dimension& dimension,
                          const PlannedLoop& planned) {
  const int64_t begin = Typical(Substitute(dimension.begin, middles_));
  const int64_t end = Typical(Substitute(dimension.end, middles_));
  const int64_t trips = std::max<int64_t>(end - begin, 0);
  middles_[dimension.iterator.name] = begin + trips / 2;
  open_.push_back(loops_.size());
  loops_.push_back({planned, static_cast<double>(trips)});
}

void GeneratedLoops::Close(Schedule schedule) {
  loops_[open_.back()].planned.schedule = schedule;
  open_.pop_back();
}

void GeneratedLoops::Run(const Piece& piece) {
  if (piece.is_hint) return;
  double runs = 1;
  for (const size_t loop : open_) runs *= loops_[loop].trips;
  statements_.push_back({&piece, open_, runs});
}

void GeneratedLoops::Report(absl::Span<const Nest> nests,
                            const Remarks& remarks) const {
  const auto nest_of = [&](const Statement& statement) -> const Nest& {
    return nests[statement.piece->nest];
  };
  // The loops inside a kernel are not counted, but it is there for most work.
  const auto weight = [&](const Statement& statement) {
    return std::tuple(static_cast<bool>(statement.piece->kernel),
                      statement.runs);
  };
  std::vector<Statement> mains;
  for (const Statement& statement : statements_) {
    const auto rival = std::ranges::find_if(mains, [&](const Statement& other) {
      return nest_of(other).location == nest_of(statement).location;
    });
    if (rival == mains.end()) {
      mains.push_back(statement);
    } else if (weight(statement) > weight(*rival)) {
      *rival = statement;
    }
  }
  // Two nests that the source has in one loop over time are not fused by that.
  const auto are_fused = [&](const Statement& a, const Statement& b) {
    if (!nest_of(a).shares_loops) return true;
    if (a.loops.empty() || b.loops.empty()) return false;
    return CommonLoops(nest_of(a), nest_of(b)) == 0 ? a.loops[0] == b.loops[0]
                                                    : a.loops == b.loops;
  };

  for (const Statement& statement : mains) {
    const Nest& nest = nest_of(statement);
    const Remarks weighted =
        remarks.For(static_cast<double>(TypicalCount(nest.dimensions)));
    std::vector<SourceLocation> partners;
    for (const Statement& other : mains) {
      if (&other != &statement && are_fused(statement, other)) {
        partners.push_back(nest_of(other).location);
      }
    }
    if (!partners.empty()) {
      remarks.Done(Topic::kFused, nest.location, "shares a loop with ",
                   partners);
    }
    for (const auto& planned : statement.piece->loops) {
      for (Remark remark : planned->remarks) {
        remark.location = nest.location;
        weighted.Add(remark);
      }
    }
    for (const size_t loop : statement.loops) {
      if (loops_[loop].planned.schedule != Schedule::kVector) continue;
      weighted.Done(Topic::kVectorized, nest.location, loops_[loop].trips,
                    " lanes");
    }
    ReportThreads(nest, statement, weighted);
  }
}

void GeneratedLoops::ReportThreads(const Nest& nest, const Statement& statement,
                                   const Remarks& remarks) const {
  double rounds = 1;
  double tasks = 1;
  std::vector<SymInt> shared;
  for (const size_t loop : statement.loops) {
    const auto& [planned, trips] = loops_[loop];
    if (IsThreaded(planned.schedule)) {
      shared.push_back(planned.ValueFor(statement.piece->nest));
      tasks *= trips;
    } else if (shared.empty()) {
      rounds *= trips;
    }
  }
  if (shared.empty()) return;
  std::vector<std::string> along;
  for (const Dimension& dimension : nest.dimensions) {
    const auto uses_it = [&](const SymInt& value) {
      return Uses(value, dimension.iterator.name);
    };
    if (nest.shares_loops && std::ranges::any_of(shared, uses_it)) {
      along.push_back(SourceName(dimension));
    }
  }
  remarks.Done(
      Topic::kParallel, nest.location, About(tasks),
      tasks == 1 ? " task" : " tasks", along.empty() ? "" : " along ",
      absl::StrJoin(along, " and "), " for the threads",
      rounds > 1 ? Say(", in each of ", About(rounds), " rounds") : Sentence());
}

}  // namespace polyloom
