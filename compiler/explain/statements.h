#ifndef POLYLOOM_COMPILER_EXPLAIN_STATEMENTS_H_
#define POLYLOOM_COMPILER_EXPLAIN_STATEMENTS_H_

// What isl finds in the loops of a source graph, in the source's own terms.

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/explain/placement.h"
#include "compiler/explain/trace.h"
#include "passes/float_mode.h"

namespace polyloom::explain {

struct SourceLoop {
  // Why its iterations are not independent for the statement. Empty if they
  // are, once scalars are private and other statements are split off.
  std::string dependence;
  // One that rectangular tiles of this loop and those inside would reverse.
  std::string against_tiles;
  // Of one run of it, for the statements that cannot be split from this one.
  double work = 0;
};

struct Statement {
  Placement source;
  // One for each of source.levels. Nothing for what is not in plain loops, or
  // if isl could not tell.
  std::optional<std::vector<SourceLoop>> loops;
  // The location that the optimizer's remarks about its loops have.
  std::string run;
  // By the position of a later statement in other loops, if isl could tell: the
  // dependence that one loop for both would reverse, or else nothing.
  std::map<size_t, std::string> against_fusion;

  const std::string& LoopName(size_t depth) const {
    return source.levels[depth].dimension.iterator.name;
  }
};

// One for each of Place(trace.source).
std::vector<Statement> AnalyzeStatements(const Trace& trace,
                                         FloatMode float_mode);

}  // namespace polyloom::explain

#endif  // POLYLOOM_COMPILER_EXPLAIN_STATEMENTS_H_
