#ifndef POLYLOOM_PASSES_GPU_TOUCHES_H_
#define POLYLOOM_PASSES_GPU_TOUCHES_H_

// Which threads of a block touch which elements.

#include <optional>
#include <vector>

#include "passes/polyhedral/satisfiable.h"
#include "sdfg/sdfg.h"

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

// The symbols that `node` binds for its bodies, or a let for what follows it.
std::vector<Symbol> BoundBy(const Node& node);

// What one step of a kernel touches in shared and global memory: all accesses
// of a thread map, or those of any other node's condition or value.
std::vector<Touch> TouchesOf(const Sdfg& sdfg, const Node& step,
                             const Facts& facts);

// Whether both may touch one element, one of them by writing, and do so where
// `difference` is not zero.
bool MayMeet(Solver& solver, const Touch& a, const Touch& b,
             const std::optional<SymInt>& difference = {});
// Whether two different threads may.
bool MayRace(Solver& solver, const Touch& a, const Touch& b);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_TOUCHES_H_
