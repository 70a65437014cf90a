#include "passes/analysis/estimate_speedup.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "passes/analysis/access_pattern.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/recurrence.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

using enum ScalarOp;

constexpr double kLoopCycles = 4;
constexpr double kMissCycles = 4;
// Compilers keep in registers much of what statements load and store.
constexpr double kShareOfCycles = 0.6;
// Of an array that the L1 cache does not hold.
constexpr double kBytesPerCycle = 56;
constexpr double kCyclesPerFreshByte = 0.25;

void SpellOutReduction(Tasklet& tasklet) {
  if (const std::optional<Combiner> combiner =
          std::exchange(tasklet.output.reduction, {})) {
    const DType dtype = tasklet.value.dtype();
    tasklet.value =
        Scalar::Apply(OpOf(*combiner, dtype),
                      {Scalar::Read(tasklet.output, dtype), tasklet.value});
  }
}

bool HoldsLoop(const Body& body) {
  return std::ranges::any_of(body, [](const Node& node) {
    return node.As<Loop>() != nullptr || node.As<Map>() != nullptr ||
           std::ranges::any_of(BodiesOf(node), [](const Body* inner) {
             return HoldsLoop(*inner);
           });
  });
}

class Estimator {
 public:
  Estimator(const Sdfg& sdfg, const Target& target, const PlainLoops& plain)
      : sdfg_(sdfg), target_(target), plain_(plain) {}

  // Each iterator has its middle value at `point`.
  double Of(const Body& body, const Bindings& point) {
    double cycles = 0;
    for (const Node& node : body) {
      if (const auto* loop = node.As<Loop>()) {
        const Dimension range = {loop->iterator, loop->begin, loop->end};
        cycles += OfLoops({range}, loop->step, loop->body, point);
      } else if (const auto* map = node.As<Map>()) {
        cycles += OfLoops(map->dimensions, 1, map->body, point);
      } else if (const auto* branch = node.As<Branch>()) {
        const std::optional<bool> truth = Truth(branch->condition, point);
        if (truth != false) cycles += Of(branch->then_body, point);
        if (truth != true) cycles += Of(branch->else_body, point);
      } else if (const auto* tasklet = node.As<Tasklet>()) {
        cycles +=
            CyclesPerPoint(sdfg_, {{}, *tasklet}, MakeDimension("+", 1), 1);
      }
    }
    return cycles;
  }

 private:
  static std::optional<bool> Truth(const Scalar& condition,
                                   const Bindings& point) {
    if (condition.op() != kHolds) return std::nullopt;
    return std::ranges::all_of(condition.predicate().conditions(),
                               [&](const SymInt& value) {
                                 return Typical(Substitute(value, point)) >= 0;
                               });
  }

  double OfLoops(absl::Span<const Dimension> loops, int64_t step,
                 const Body& body, Bindings point) {
    if (loops.empty()) return Of(body, point);
    const Dimension& loop = loops.front();
    const int64_t begin = Typical(Substitute(loop.begin, point));
    const int64_t length = Typical(Substitute(loop.end, point)) - begin;
    const int64_t trips = std::max<int64_t>(
        CeilQuotient(step > 0 ? length : -length, std::abs(step)), 0);
    if (trips == 0) return 0;
    point[loop.iterator.name] = begin + (trips - 1) / 2 * step;
    const bool is_flat = loop.schedule == Schedule::kVector ||
                         loop.schedule == Schedule::kUnrolled;
    const Dimension* const outer =
        std::exchange(around_, is_flat ? around_ : &loop);
    const double each = loops.size() > 1 || HoldsLoop(body)
                            ? OfLoops(loops.subspan(1), 1, body, point)
                            : OfPoint(loop, step, trips, body, point);
    around_ = outer;
    return static_cast<double>(trips) * each + (is_flat ? 0 : kLoopCycles);
  }

  double OfPoint(const Dimension& loop, int64_t step, int64_t trips,
                 const Body& body, const Bindings& point) {
    std::vector<Nest> nests;
    AddNests(body, loop, point, std::nullopt, nests);
    for (Nest& nest : nests) {
      nest.tasklet = Substitute(nest.tasklet,
                                {{loop.iterator.name, loop.iterator * step}});
      SpellOutReduction(nest.tasklet);
    }
    const auto in_lanes = [&](int64_t lanes) {
      double cycles = 0;
      for (const Nest& nest : nests)
        cycles += CyclesPerPoint(sdfg_, nest, loop, lanes);
      return kShareOfCycles * cycles;
    };
    const double memory = MemoryCycles(nests, loop);
    if (loop.schedule == Schedule::kVector)
      return std::max(in_lanes(trips), memory);

    const Recurrence recurrence = FindRecurrence(nests, plain_.float_mode);
    double cycles = std::max(in_lanes(1), recurrence.latency);
    int64_t lanes = std::min(trips, plain_.vector_bytes);
    for (const Nest& nest : nests) {
      lanes = std::min(
          lanes, plain_.vector_bytes / ByteSize(nest.tasklet.value.dtype()));
    }
    if (lanes > 1 && recurrence.allows_vectors) {
      cycles = std::min(
          cycles, std::max(in_lanes(lanes),
                           recurrence.latency / static_cast<double>(lanes)));
    }
    return std::max(cycles, memory);
  }

  static void AddNests(const Body& body, const Dimension& loop,
                       const Bindings& point,
                       const std::optional<Scalar>& condition,
                       std::vector<Nest>& nests) {
    for (const Node& node : body) {
      if (const auto* tasklet = node.As<Tasklet>()) {
        nests.push_back({{loop}, *tasklet, node.location, {}, condition});
      } else if (const auto* branch = node.As<Branch>()) {
        const std::optional<bool> truth = Truth(branch->condition, point);
        const std::optional<Scalar> inner =
            truth ? condition : branch->condition;
        if (truth != false)
          AddNests(branch->then_body, loop, point, inner, nests);
        if (truth != true)
          AddNests(branch->else_body, loop, point, inner, nests);
      }
    }
  }

  double MemoryCycles(const std::vector<Nest>& nests,
                      const Dimension& loop) const {
    absl::flat_hash_map<ContainerId, double> cycles;
    for (const Nest& nest : nests) {
      for (const Memlet& memlet : nest.Memlets()) {
        const Container& container = sdfg_[memlet.container];
        if (container.role == Role::kLocal ||
            Typical(container.ByteCount()) <= target_.l1_bytes) {
          continue;
        }
        std::optional<int64_t> stride = Stride(sdfg_, memlet, loop);
        // Lanes in different rows use the rest of their lines next.
        if (around_ != nullptr && stride != 0 &&
            Stride(sdfg_, memlet, *around_) == 1) {
          stride = 1;
        }
        const double streamed =
            stride ? static_cast<double>(std::abs(*stride) *
                                         ByteSize(container.dtype)) /
                         kBytesPerCycle
                   : kMissCycles;
        double& most = cycles[memlet.container];
        most = std::max(most, std::min(streamed, kMissCycles));
      }
    }
    double total = 0;
    for (const ContainerId id : sdfg_.ContainerIds()) {
      if (cycles.contains(id)) total += cycles[id];
    }
    return total;
  }

  const Sdfg& sdfg_;
  const Target& target_;
  const PlainLoops& plain_;
  // The innermost loop at hand that is neither unrolled nor a vector.
  const Dimension* around_ = nullptr;
};

// Each call gets its temporaries anew, in cold lines or in fresh pages.
double CyclesForTemporaries(const Sdfg& sdfg, const Target& target) {
  double bytes = 0;
  for (const Container& container : sdfg.containers()) {
    if (container.role == Role::kTemporary) {
      bytes += static_cast<double>(Typical(container.ByteCount()));
    }
  }
  return std::max(bytes - static_cast<double>(target.l2_bytes), 0.0) *
         kCyclesPerFreshByte;
}

}  // namespace

double EstimateSpeedup(const Sdfg& source, const Sdfg& optimized,
                       const Target& target, const PlainLoops& plain) {
  return Estimator(source, target, plain).Of(source.body, {}) /
         (Estimator(optimized, target, plain).Of(optimized.body, {}) +
          CyclesForTemporaries(optimized, target));
}

}  // namespace polyloom
