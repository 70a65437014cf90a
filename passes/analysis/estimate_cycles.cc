#include "passes/analysis/estimate_cycles.h"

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
// Masks have lanes of 32 bits, and are converted for wider ones.
constexpr double kWideMaskCycles = 3;
// The processor starts the next run of a shorter loop before one has ended.
constexpr double kStepsThatOverlap = 64;
// For its mask, and because a load has to wait for a masked store.
constexpr double kPartialVectorCycles = 12;
// Compilers keep in registers much of what statements load and store.
constexpr double kShareOfCycles = 0.6;
constexpr int64_t kMostUnrolled = 16;
constexpr size_t kMostUnrolledStatements = 64;
// Of an array that the L1 cache does not hold, and of one beyond the L2 cache.
constexpr double kBytesPerCycle = 56;
constexpr double kFarBytesPerCycle = 24;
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

// A compiler that vectorizes first spells out short inner loops.
Body Unrolled(const Body& body) {
  Body flat;
  for (const Node& node : body) {
    const auto* loop = node.As<Loop>();
    const auto is_tasklet = [](const Node& inner) {
      return inner.As<Tasklet>() != nullptr;
    };
    const int64_t trips =
        loop != nullptr && loop->step == 1 &&
                std::ranges::all_of(loop->body, is_tasklet)
            ? (loop->end - loop->begin).AsConstant().value_or(0)
            : 0;
    if (trips < 1 || trips > kMostUnrolled) {
      flat.push_back(node);
      continue;
    }
    for (int64_t i = 0; i < trips; ++i) {
      for (const Node& inner : loop->body) {
        flat.push_back({Substitute(*inner.As<Tasklet>(),
                                   {{loop->iterator.name, loop->begin + i}})});
      }
    }
  }
  return HoldsLoop(flat) || flat.size() > kMostUnrolledStatements ? body : flat;
}

// Whether only some of the lanes run `body`.
bool IsPartial(const Dimension& lane, const Body& body) {
  const Branch* branch = body.size() == 1 ? body[0].As<Branch>() : nullptr;
  return branch != nullptr && branch->condition.op() == kHolds &&
         std::ranges::any_of(branch->condition.predicate().conditions(),
                             [&](const SymInt& margin) {
                               return Uses(margin, lane.iterator.name);
                             });
}

class Estimator {
 public:
  Estimator(const Sdfg& sdfg, const Target& target, const PlainLoops& plain,
            int threads)
      : sdfg_(sdfg), target_(target), plain_(plain), threads_(threads) {}

  // Each iterator has its middle value at `point`.
  double Of(const Body& body, const Bindings& point) {
    double cycles = 0;
    for (const Node& node : body) {
      if (const auto* loop = node.As<Loop>()) {
        const Dimension range = {loop->iterator, loop->begin, loop->end};
        const Body inner =
            plain_.vector_bytes > 0 ? Unrolled(loop->body) : loop->body;
        cycles += OfLoops({range}, loop->step, inner, point);
      } else if (const auto* map = node.As<Map>()) {
        const bool is_shared =
            !map->dimensions.empty() && IsThreaded(map->dimensions[0].schedule);
        cycles += OfLoops(map->dimensions, 1, map->body, point) /
                  (is_shared ? threads_ : 1);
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
    // The first lane runs if any does.
    point[loop.iterator.name] =
        begin +
        (loop.schedule == Schedule::kVector ? 0 : (trips - 1) / 2 * step);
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
    const double memory = MemoryCycles(nests, loop);
    if (loop.schedule != Schedule::kVector) {
      return std::max(AsCompiled(nests, loop, trips), memory);
    }
    double extra = IsPartial(loop, body) ? kPartialVectorCycles : 0;
    for (const Nest& nest : nests) {
      if (nest.condition && ByteSize(nest.tasklet.value.dtype()) == 8) {
        extra += kWideMaskCycles;
      }
    }
    return std::max(InLanes(nests, loop, trips), memory) +
           extra / static_cast<double>(trips);
  }

  double InLanes(const std::vector<Nest>& nests, const Dimension& loop,
                 int64_t lanes) const {
    double cycles = 0;
    for (const Nest& nest : nests)
      cycles += CyclesPerPoint(sdfg_, nest, loop, lanes);
    return kShareOfCycles * cycles;
  }

  // Of one point of a loop that is left to the C compiler.
  double AsCompiled(const std::vector<Nest>& nests, const Dimension& loop,
                    int64_t trips) const {
    const Recurrence recurrence = FindRecurrence(nests, plain_.float_mode);
    const auto goes_on = [&](const Nest& nest) {
      const Container& result = sdfg_[nest.tasklet.output.container];
      return result.role == Role::kInOut && result.rank() == 0;
    };
    const double overlap =
        std::ranges::any_of(nests, goes_on)
            ? 1
            : std::max(1.0, kStepsThatOverlap / static_cast<double>(trips));
    const double latency = recurrence.latency / overlap;
    double cycles = std::max(InLanes(nests, loop, 1), latency);
    int64_t lanes = std::min(trips, plain_.vector_bytes);
    for (const Nest& nest : nests) {
      lanes = std::min(
          lanes, plain_.vector_bytes / ByteSize(nest.tasklet.value.dtype()));
    }
    // gcc adds the lanes of a strict sum one by one.
    const auto adds_or_moves = [&](const Nest& nest) {
      const ScalarOp op = nest.tasklet.value.op();
      return op == kAdd || op == kSub || Uses(nest.tasklet.output, loop);
    };
    if (lanes > 1 &&
        (recurrence.allows_vectors ||
         (std::ranges::all_of(nests, adds_or_moves) &&
          FindRecurrence(nests, FloatMode::kRelaxed).allows_vectors))) {
      const auto chains =
          static_cast<double>(recurrence.allows_vectors ? lanes : 1);
      cycles = std::min(
          cycles, std::max(InLanes(nests, loop, lanes), latency / chains));
    }
    return cycles;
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
        const int64_t bytes = Typical(container.ByteCount());
        if (container.role == Role::kLocal || bytes <= target_.l1_bytes)
          continue;
        std::optional<int64_t> stride = Stride(sdfg_, memlet, loop);
        // Lanes in different rows use the rest of their lines next.
        if (around_ != nullptr && stride != 0 &&
            Stride(sdfg_, memlet, *around_) == 1) {
          stride = 1;
        }
        const double streamed =
            stride ? static_cast<double>(std::abs(*stride) *
                                         ByteSize(container.dtype)) /
                         (bytes > target_.l2_bytes ? kFarBytesPerCycle
                                                   : kBytesPerCycle)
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
  const int threads_;
  // The innermost loop at hand that is neither unrolled nor a vector.
  const Dimension* around_ = nullptr;
};

// Each call gets its temporaries anew, in cold lines or in fresh pages.
double CyclesForTemporaries(const Sdfg& sdfg, const Target& target,
                            const Bindings& sizes) {
  double bytes = 0;
  for (const Container& container : sdfg.containers()) {
    if (container.role == Role::kTemporary) {
      bytes += static_cast<double>(
          Typical(Substitute(container.ByteCount(), sizes)));
    }
  }
  return std::max(bytes - static_cast<double>(target.l2_bytes), 0.0) *
         kCyclesPerFreshByte;
}

}  // namespace

double EstimateCycles(const Sdfg& sdfg, const Target& target,
                      const PlainLoops& plain, int threads,
                      const Bindings& sizes) {
  return Estimator(sdfg, target, plain, threads).Of(sdfg.body, sizes) +
         CyclesForTemporaries(sdfg, target, sizes);
}

}  // namespace polyloom
