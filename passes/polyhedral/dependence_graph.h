#ifndef POLYLOOM_PASSES_POLYHEDRAL_DEPENDENCE_GRAPH_H_
#define POLYLOOM_PASSES_POLYHEDRAL_DEPENDENCE_GRAPH_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "passes/analysis/nest.h"
#include "passes/float_mode.h"
#include "passes/polyhedral/loop_plan.h"

namespace polyloom {

// What a loop would do to the dependences that are still open.
enum class Carries : uint8_t { kNothing, kReductions, kOrder, kIllegal };

// Some points of a nest.
struct Member {
  size_t nest;
  Predicate filter;
};

// The dependences that the loops chosen so far leave open: what a search for a
// plan asks its questions of. It is immutable, and cheap to copy. Where isl
// runs out of its quota, the answer is the one that assumes a dependence.
class DependenceGraph {
 public:
  // `nests` must outlive the graph and all that derive from it.
  static absl::StatusOr<DependenceGraph> Of(absl::Span<const Nest> nests,
                                            FloatMode float_mode);

  const std::vector<Member>& members() const { return members_; }

  // The strongly connected components, in an order in which they can run, and
  // else in that of the source.
  std::vector<DependenceGraph> Components() const;

  // Only the members for which `keep` holds.
  DependenceGraph Select(absl::FunctionRef<bool(const Member&)> keep) const;

  // With the member at `position` replaced by its non-empty `parts`.
  DependenceGraph Split(size_t position,
                        absl::Span<const Predicate> parts) const;

  Carries Test(const LoopValues& loop) const;
  // The dependences within one iteration of `loop`.
  DependenceGraph Inside(const LoopValues& loop) const;

  // The outermost loops that isl's scheduler finds, skewed and shifted so that
  // they can be tiled. Empty if it finds none, or if some dependence has no one
  // affine function, on which its integer programs can take minutes.
  std::vector<LoopValues> TilableBand() const;

 private:
  struct Shared;
  struct Edges;

  DependenceGraph() = default;

  // Before the edges, which it has to outlive.
  std::shared_ptr<Shared> shared_;
  std::vector<Member> members_;
  std::shared_ptr<const Edges> edges_;
};

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_POLYHEDRAL_DEPENDENCE_GRAPH_H_
