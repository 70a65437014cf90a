#include "passes/gpu/place_barriers.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "passes/gpu/kernel.h"
#include "passes/gpu/touches.h"
#include "passes/polyhedral/satisfiable.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

// What the threads of the block may have touched since the last barrier. A
// symbol that is in scope has its present value there.
using Pending = std::vector<Touch>;

void Include(Pending& pending, Pending more) {
  for (Touch& touch : more) {
    if (std::ranges::find(pending, touch) != pending.end()) continue;
    pending.push_back(std::move(touch));
  }
}

// Their values are of the past, or of one thread.
void ForgetSymbols(const Node& node, Pending& pending) {
  for (const Symbol& symbol : BoundBy(node)) {
    for (Touch& touch : pending) {
      if (touch.Uses(symbol)) touch.Forget(symbol);
    }
  }
}

bool IsBarrier(const Node& node) {
  const Sync* sync = node.As<Sync>();
  return node.As<Barrier>() != nullptr ||
         (sync != nullptr && (sync->kind == Sync::Kind::kSlotFree ||
                              sync->kind == Sync::Kind::kSlotFull));
}

bool SurelyRuns(const Node& node) {
  const Loop* loop = node.As<Loop>();
  return loop != nullptr && (loop->step > 0 ? Less(loop->begin, loop->end)
                                            : Less(loop->end, loop->begin))
                                .always();
}

// What is pending at the end of an iteration, as the next one sees it.
Pending AcrossBackEdge(const Node& node, Pending pending) {
  const Loop* loop = node.As<Loop>();
  if (loop == nullptr) {
    ForgetSymbols(node, pending);
    return pending;
  }
  const SymInt previous = loop->iterator - loop->step;
  const bool always_waits = std::ranges::any_of(loop->body, IsBarrier);
  for (Touch& touch : pending) {
    if (!touch.Uses(loop->iterator)) continue;
    if (always_waits) {
      touch.Replace(loop->iterator, previous);
    } else {
      const Symbol earlier = touch.Forget(loop->iterator);
      touch.conditions.push_back((previous - earlier) * loop->step);
    }
  }
  return pending;
}

class BarrierPlacer {
 public:
  explicit BarrierPlacer(const Sdfg& sdfg) : sdfg_(sdfg) {}

  void PlaceInKernels(Body& body) {
    for (Node& node : body) {
      if (IsKernel(node)) {
        written_ = ContainersOf(node, Access::kWrite);
        Place(node.As<Map>()->body, {}, {});
        continue;
      }
      for (Body* inner : BodiesOf(node)) PlaceInKernels(*inner);
    }
  }

 private:
  // Returns what is pending at the end of `body`.
  Pending Place(Body& body, Facts facts, Pending pending) {
    for (Node& node : std::exchange(body, {})) {
      if (IsBarrier(node)) pending.clear();
      Precede(node, facts, pending, body);
      if (!IsThreadMap(node)) {
        pending = PlaceInside(node, facts, std::move(pending));
      }
      if (const Let* let = node.As<Let>()) facts.Learn(*let);
      body.push_back(std::move(node));
    }
    for (const Node& node : body) {
      if (node.As<Let>() != nullptr) ForgetSymbols(node, pending);
    }
    return pending;
  }

  // Makes `step` pending, after a barrier at the end of `body` if it needs one.
  void Precede(const Node& step, const Facts& facts, Pending& pending,
               Body& body) {
    std::vector<Touch> next = TouchesOfStep(sdfg_, step, facts);
    std::erase_if(next, [&](const Touch& touch) {
      return std::ranges::count(written_, touch.container) == 0;
    });
    const auto races = [&](const Touch& later) {
      return std::ranges::any_of(pending, [&](const Touch& earlier) {
        return MayRace(solver_, earlier, later);
      });
    };
    if (std::ranges::any_of(next, races)) {
      body.push_back({Barrier{}, step.location});
      pending.clear();
    }
    if (IsThreadMap(step)) {
      ForEachNode(step, [&](const Node& inner) { ForgetSymbols(inner, next); });
    }
    Include(pending, std::move(next));
  }

  Pending PlaceInside(Node& node, const Facts& facts, Pending pending) {
    if (BodiesOf(node).empty()) return pending;
    if (node.As<Branch>() != nullptr) {
      Pending after;
      for (Body* body : BodiesOf(node)) {
        Include(after, Place(*body, facts.Inside(node, *body), pending));
      }
      return after;
    }
    Body& body = *BodiesOf(node).front();
    const auto iterate = [&](Pending before) {
      Pending after = Place(body, facts.Inside(node, body), std::move(before));
      Precede(node, facts, after, body);
      return after;
    };
    // The second pass stands for all iterations but the first.
    Pending after = iterate(AcrossBackEdge(node, iterate(pending)));
    ForgetSymbols(node, after);
    if (!SurelyRuns(node)) Include(after, std::move(pending));
    return after;
  }

  const Sdfg& sdfg_;
  Solver solver_;
  std::vector<ContainerId> written_;  // By the kernel at hand.
};

}  // namespace

void PlaceBarriers(Sdfg& sdfg) {
  BarrierPlacer(sdfg).PlaceInKernels(sdfg.body);
}

}  // namespace polyloom::gpu
