#ifndef POLYLOOM_SDFG_VALIDATE_NEST_H_
#define POLYLOOM_SDFG_VALIDATE_NEST_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The loops around a node, and the checks that depend on what they do. A check
// fails only with a witness: an iteration that is sure to run, and to go wrong,
// when the graph's symbols have their typical values.
class OpenLoops {
 public:
  // One loop, or one dimension of a map or a view.
  struct Level {
    Symbol iterator;
    SymInt begin;
    SymInt end;
    int64_t step = 1;
    // What two of its iterations must not both do to one element.
    enum class Excludes : uint8_t { kNothing, kOverwrites, kAllWrites };
    Excludes excludes = Excludes::kNothing;
  };

  explicit OpenLoops(const std::vector<Symbol>& graph_symbols);

  size_t depth() const { return levels_.size(); }
  const Symbol& innermost() const { return levels_.back().iterator; }
  void Push(Level level) { levels_.push_back(std::move(level)); }
  void Pop() { levels_.pop_back(); }

  // What a condition guards may never run, so nothing in it is a witness.
  void EnterCondition() { ++conditions_; }
  void LeaveCondition() { --conditions_; }

  // The innermost iterator takes only values that its symbol allows.
  absl::Status CheckIterator();
  absl::Status CheckBounds(const Memlet& memlet, const Shape& shape);
  // No two iterations of a level from `outermost` on conflict in `write`.
  absl::Status CheckIndependent(const Memlet& write, size_t outermost);

 private:
  // Binds the iterators from `level` on to one iteration. Each takes its last
  // value if `goal` may grow with it, and otherwise its first. Returns whether
  // that iteration is sure to run, with `predicate` true.
  bool Visit(size_t level, const SymInt& goal, const Predicate& predicate);
  // As in " at i = 3, n = 8", for the bound symbols of `values`.
  std::string Describe(const Indices& values) const;

  std::vector<Level> levels_;
  int conditions_ = 0;
  Bindings point_;
};

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_VALIDATE_NEST_H_
