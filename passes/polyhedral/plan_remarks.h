#ifndef POLYLOOM_PASSES_POLYHEDRAL_PLAN_REMARKS_H_
#define POLYLOOM_PASSES_POLYHEDRAL_PLAN_REMARKS_H_

#include <cstddef>
#include <vector>

#include "absl/types/span.h"
#include "passes/analysis/nest.h"
#include "passes/polyhedral/schedule_tree.h"
#include "passes/remarks.h"

namespace polyloom {

// Is told of the loops of a plan as they are generated, and reports them.
class GeneratedLoops {
 public:
  void Open(const Dimension& dimension, const PlannedLoop& planned);
  void Close(Schedule schedule);
  // `piece` runs inside the open loops, and must outlive this object.
  void Run(const Piece& piece);

  // Describes each location by the loops in which it runs most often.
  void Report(absl::Span<const Nest> nests, const Remarks& remarks) const;

 private:
  struct Generated {
    PlannedLoop planned;
    double trips;  // With the loops around it at their middle.
  };
  struct Statement {
    const Piece* piece;
    std::vector<size_t> loops;
    double runs;
  };

  void ReportThreads(const Nest& nest, const Statement& statement,
                     const Remarks& remarks) const;

  std::vector<Generated> loops_;
  std::vector<size_t> open_;
  Bindings middles_;
  std::vector<Statement> statements_;
};

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_POLYHEDRAL_PLAN_REMARKS_H_
