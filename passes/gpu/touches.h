#ifndef POLYLOOM_PASSES_GPU_TOUCHES_H_
#define POLYLOOM_PASSES_GPU_TOUCHES_H_

// Which threads and iterations touch which elements, and whether they meet.

#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "passes/analysis/nest.h"
#include "passes/polyhedral/satisfiable.h"
#include "sdfg/sdfg.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {

// What is known of the symbols at some place in a kernel.
struct Facts {
  // None is negative. A Predicate would drop those that the symbols' ranges
  // show, which matter once an iterator is shifted.
  std::vector<SymInt> conditions;
  // The lets that only name an index.
  Bindings lets;

  // The facts in `body` of `node`.
  Facts Inside(const Node& node, const Body& body) const;
  void Learn(const Let& let);
};

// The accesses through one memlet, at all values of its symbols that satisfy
// `conditions`. Two touches that use one name mean one value by it.
struct Touch {
  ContainerId container;
  Indices subscripts;
  bool writes = false;
  std::vector<SymInt> conditions;
  // Its number in the block, or nothing if it may be any thread.
  std::optional<SymInt> thread;

  bool Uses(const Symbol& symbol) const;
  void Replace(const Symbol& symbol, const SymInt& value);
  // Replaces `symbol` by one that no step of the kernel has, and returns that.
  Symbol Forget(const Symbol& symbol);

  bool operator==(const Touch&) const = default;
};

std::vector<Symbol> IteratorsOf(const Dimensions& dimensions);
// The symbols that `node` binds for its bodies, or a let for what follows it.
std::vector<Symbol> BoundBy(const Node& node);

// The accesses through `memlet` at all points of `dimensions`.
Touch TouchOf(const Dimensions& dimensions, const Memlet& memlet,
              Access access);
// All accesses in and below `node`, but those to a thread's own containers.
std::vector<Touch> TouchesIn(const Sdfg& sdfg, const Node& node,
                             const Facts& facts = {});
// The same for one step of a kernel: a thread map, or any other node's
// condition or value.
std::vector<Touch> TouchesOfStep(const Sdfg& sdfg, const Node& step,
                                 const Facts& facts);

// Whether both may touch one element, one of them by writing, and do so where
// `difference` is not zero.
bool MayMeet(Solver& solver, const Touch& a, const Touch& b,
             const std::optional<SymInt>& difference = {});
// Whether they may if each has its own values of the `varying` symbols, and
// they differ in `along`, which is one of those.
bool MayMeetAcross(Solver& solver, Touch a, const Touch& b,
                   absl::Span<const Symbol> varying, const Symbol& along);
// Whether two different threads may.
bool MayRace(Solver& solver, const Touch& a, const Touch& b);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_TOUCHES_H_
