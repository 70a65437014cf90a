#ifndef POLYLOOM_COMPILER_EXPLAIN_SUBJECT_H_
#define POLYLOOM_COMPILER_EXPLAIN_SUBJECT_H_

// The two graphs of a trace, taken apart by site: what all findings start from.

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "compiler/explain/explanation.h"
#include "compiler/explain/placement.h"
#include "compiler/explain/statements.h"
#include "compiler/explain/trace.h"
#include "passes/float_mode.h"
#include "targets/cpu.h"

namespace polyloom::explain {

struct Settings {
  bool optimize = true;
  FloatMode float_mode = FloatMode::kRelaxed;
  bool on_gpu = false;
  Target target;
};

// What a site does in one loop nest of the optimized graph.
struct Step {
  std::vector<const Placement*> placements;  // The most work first.
  double work = 0;
};

struct Subject {
  SiteId id{};
  std::string location;
  // Of the source, in order, and the one of them that does the most.
  std::vector<const Statement*> statements;
  const Statement* main = nullptr;
  // Of the optimized graph, in order.
  std::vector<const Placement*> placements;
  // Without those that do next to nothing of its work.
  std::vector<Step> steps;

  // Whether the source has it in loops, whose iterations promise nothing.
  bool IsInSourceLoop() const;
};

class Subjects {
 public:
  // Their ids count up from `first`. `trace` must outlive them.
  Subjects(const Trace& trace, const Settings& settings, SiteId first);
  Subjects(const Subjects&) = delete;
  Subjects& operator=(const Subjects&) = delete;

  // Null if the source has nothing at that location.
  const Subject* At(const std::string& location) const;
  const Subject* Of(const Placement& placement) const {
    return At(placement.node->location.ToString());
  }
  // Why the optimizer left the subject's loops alone. Empty if it did not.
  std::vector<const Refusal*> RefusalsOf(const Subject& subject) const;

  const Trace& trace;
  const Settings settings;
  const std::vector<Statement> statements;
  const std::vector<Placement> placements;
  std::vector<Subject> all;  // In the order of the source.

 private:
  std::map<std::string, size_t> positions_;
};

}  // namespace polyloom::explain

#endif  // POLYLOOM_COMPILER_EXPLAIN_SUBJECT_H_
