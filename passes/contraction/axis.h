#ifndef POLYLOOM_PASSES_CONTRACTION_AXIS_H_
#define POLYLOOM_PASSES_CONTRACTION_AXIS_H_

// Dimensions that are cut into tiles, and the plans that are made of them.

#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "passes/analysis/nest.h"
#include "passes/polyhedral/loop_plan.h"

namespace polyloom {

// One dimension as four, each of which may have a single point. As in Halide's
// splits, all are affine, and each carries the schedule that its loop gets.
struct Axis {
  struct Sizes {
    int64_t block = 0;  // A multiple of `tile`, or 0 for no blocks.
    int64_t tile = 1;   // A multiple of `unit`.
    int64_t unit = 1;
    bool is_vector = false;
    bool has_whole_units = false;  // Even where a narrower one would do.
  };
  // The dimensions are named after `stem`.
  Axis(const Dimension& whole, const std::string& stem, Sizes sizes);

  Dimension whole;
  Sizes sizes;
  Dimension block;   // Of a cache, or of a task.
  Dimension tile;    // Of the registers.
  Dimension repeat;  // An instruction, in the tile.
  Dimension place;   // In the instruction.
  // Whether the last instruction runs over the end.
  bool is_padded;

  SymInt InTile() const {
    return repeat.iterator * sizes.unit + place.iterator;
  }
  SymInt InBlock() const { return tile.iterator * sizes.tile + InTile(); }
  SymInt Index() const { return block.iterator * sizes.block + InBlock(); }

  // The points that `whole` has, and those together with their padding.
  Predicate Exists() const { return Less(Index(), whole.end); }
  Predicate Domain() const;
  // What tells the points from their padding.
  Predicate Mask() const { return is_padded ? Exists() : Predicate(); }
};

// A nest, and its loops as if it were the only one.
struct PlannedNest {
  Nest nest;
  LoopPlan plan;

  // Appends the nest, and returns its plan at that position.
  LoopPlan AddTo(std::vector<Nest>& nests) const;
};

Dimensions Joined(std::initializer_list<Dimensions> parts);

// The conditions under which `predicate` holds at all points of `inner`, and
// some under which it may hold at any.
Predicate ForAll(const Predicate& predicate, const Dimensions& inner);
Predicate ForAny(const Predicate& predicate, const Dimensions& inner);

// The same dimensions with another schedule.
Dimensions Scheduled(Dimensions dimensions, Schedule schedule);

// `dimensions` as a nest has them: without schedules, and without those of a
// single point.
Dimensions Plain(Dimensions dimensions);

// `plan` inside a loop for each of `dimensions`.
LoopPlan Around(const Dimensions& dimensions, LoopPlan plan);

// One plan after the other.
LoopPlan InOrder(std::vector<LoopPlan> plans);

// A copy of `plan` for the points where `predicate` holds, and others for the
// rest. Each gets code of its own, with only the masks that it needs.
LoopPlan SetApart(const Predicate& predicate, const LoopPlan& plan);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_AXIS_H_
