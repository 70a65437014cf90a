#include "passes/analysis/recurrence.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/container/flat_hash_map.h"

namespace polyloom {
namespace {

using enum ScalarOp;
using Wait = std::optional<double>;

// No vector is longer.
constexpr int64_t kFarthest = 8;
// From a store to the load of its value.
constexpr double kCyclesThroughMemory = 5;

double Latency(const Scalar& node) {
  if (node.op() == kCast) return 0;
  if (!IsFloat(node.dtype())) return node.op() == kMul ? 3 : 1;
  return node.op() == kDiv || node.op() == kSqrt ? 12 : 3;
}

class Finder {
 public:
  Finder(absl::Span<const Nest> nests, FloatMode float_mode)
      : nests_(nests), float_mode_(float_mode) {}

  Recurrence Run() && {
    for (const Nest& nest : nests_) {
      // A branch is predicted, so that nothing waits for its condition.
      const Wait decided =
          nest.condition ? WaitFor(*nest.condition, nest) : Wait();
      const Wait wait = WaitFor(nest.tasklet.value, nest);
      result_.latency = std::max(result_.latency, wait.value_or(0));
      const Memlet& output = nest.tasklet.output;
      if (output.subscripts.empty())
        scalars_[output.container] = std::max(wait, decided);
    }
    return result_;
  }

 private:
  Wait WaitFor(const Scalar& value, const Nest& nest) {
    absl::flat_hash_map<const void*, Wait> waits;
    for (const Scalar& part : PostOrder(value)) {
      Wait wait = part.op() == kRead ? WaitFor(part.memlet(), nest) : Wait();
      for (const Scalar& operand : part.operands()) {
        if (const Wait before = waits.at(operand.identity())) {
          wait = std::max(wait.value_or(0), *before + Latency(part));
        }
      }
      waits[part.identity()] = wait;
    }
    return waits.at(value.identity());
  }

  Wait WaitFor(const Memlet& read, const Nest& nest) {
    const bool is_reduction =
        nest.tasklet.output == read && (float_mode_ == FloatMode::kRelaxed ||
                                        !IsFloat(nest.tasklet.value.dtype()));
    if (const auto known = scalars_.find(read.container);
        known != scalars_.end()) {
      result_.allows_vectors &= !known->second || is_reduction;
      return known->second;
    }
    const Dimension& loop = nest.dimensions.front();
    Wait wait;
    for (const Nest& writer : nests_) {
      const Memlet& store = writer.tasklet.output;
      if (store.container != read.container) continue;
      if (store == read && !Uses(store, loop)) {
        // What else the loop touches may overlap an element of an array.
        const bool is_element = !store.subscripts.empty();
        result_.allows_vectors &= is_reduction && !is_element;
        wait = is_element && StoresBeside(store) ? kCyclesThroughMemory : 0;
        continue;
      }
      const int64_t age = Age(read, store, loop);
      if (age > 0) wait = 0;
      result_.allows_vectors &= (age == 0 || (age < 0 && &nest <= &writer)) &&
                                Uses(read, loop) == Uses(store, loop);
    }
    return wait;
  }

  // If so, `element` has to be loaded anew each time.
  bool StoresBeside(const Memlet& element) const {
    return std::ranges::any_of(nests_, [&](const Nest& nest) {
      const Memlet& store = nest.tasklet.output;
      return !store.subscripts.empty() && store != element;
    });
  }

  // How many iterations earlier `store` names the element of `read`, or 0 if
  // that is not plainly so in any that is near.
  static int64_t Age(const Memlet& read, const Memlet& store,
                     const Dimension& loop) {
    for (int64_t age = -kFarthest; age <= kFarthest; ++age) {
      const Bindings earlier = {{loop.iterator.name, loop.iterator - age}};
      if (Substitute(store, earlier).subscripts == read.subscripts) return age;
    }
    return 0;
  }

  const absl::Span<const Nest> nests_;
  const FloatMode float_mode_;
  // Of those that this iteration has stored.
  absl::flat_hash_map<ContainerId, Wait> scalars_;
  Recurrence result_;
};

}  // namespace

Recurrence FindRecurrence(absl::Span<const Nest> nests, FloatMode float_mode) {
  return Finder(nests, float_mode).Run();
}

}  // namespace polyloom
