#ifndef POLYLOOM_COMPILER_EXPLAIN_PLACEMENT_H_
#define POLYLOOM_COMPILER_EXPLAIN_PLACEMENT_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "sdfg/sdfg.h"

namespace polyloom::explain {

// A loop, or one dimension of a map.
struct Level {
  const Node* node = nullptr;
  Dimension dimension;
  int64_t step = 1;
  // How often it starts, and its mean number of iterations.
  double starts = 1;
  double trips = 1;

  bool IsOrdered() const { return node->As<Loop>() != nullptr; }
  // Whether it is written out, or is the lanes of a vector.
  bool IsInRegisters() const {
    return dimension.schedule == Schedule::kVector ||
           dimension.schedule == Schedule::kUnrolled;
  }
  bool IsSameAs(const Level& other) const {
    return node == other.node &&
           dimension.iterator.name == other.dimension.iterator.name;
  }
};

// Where a tasklet or a library node stands, and how much it does there. Counts
// are estimates, at the typical values of the symbols.
struct Placement {
  const Node* node = nullptr;
  size_t kernel = 0;  // The position of its top-level node.
  // The nodes and the loops around it, outermost first.
  std::vector<const Node*> ancestors;
  std::vector<Level> levels;
  // Whether a let inside a loop gives it an index.
  bool has_index_from_data = false;
  double runs = 1;
  // Loads, stores and arithmetic, in all runs. A library node has none.
  double work = 0;

  const Tasklet* tasklet() const { return node->As<Tasklet>(); }
  // The outermost loop around it, or else itself.
  const Node* Nest() const { return levels.empty() ? node : levels[0].node; }
};

// In program order. They point into `sdfg`.
std::vector<Placement> Place(const Sdfg& sdfg);

// How many loops surround both.
size_t CommonLevels(const Placement& a, const Placement& b);

// Whether a condition reads memory, and not just iterators and sizes.
bool DependsOnData(const Scalar& condition);

}  // namespace polyloom::explain

#endif  // POLYLOOM_COMPILER_EXPLAIN_PLACEMENT_H_
