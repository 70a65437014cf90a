#include "passes/gpu/place_barriers.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "passes/analysis/nest.h"
#include "passes/gpu/kernel.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

// What some thread of the block may have touched since the last barrier.
struct Accesses {
  absl::flat_hash_set<ContainerId> touched;
  absl::flat_hash_set<ContainerId> written;

  void Include(const Accesses& other) {
    touched.insert(other.touched.begin(), other.touched.end());
    written.insert(other.written.begin(), other.written.end());
  }
  bool Disturbs(const Accesses& other) const {
    return std::ranges::any_of(
        written, [&](ContainerId id) { return other.touched.contains(id); });
  }
  bool operator==(const Accesses&) const = default;
};

class BarrierPlacer {
 public:
  explicit BarrierPlacer(const Sdfg& sdfg) : sdfg_(sdfg) {}

  // Returns what is pending at the end of `body`.
  Accesses Place(Body& body, Accesses pending) const {
    Body placed;
    for (Node& node : body) {
      if (node.As<Barrier>() != nullptr) pending = {};
      Precede(OwnAccesses(node), node, pending, placed);
      if (!IsThreadMap(node)) pending = PlaceInside(node, std::move(pending));
      placed.push_back(std::move(node));
    }
    body = std::move(placed);
    return pending;
  }

 private:
  // Makes `next` pending, after a barrier at the end of `body` if it needs one.
  static void Precede(const Accesses& next, const Node& node, Accesses& pending,
                      Body& body) {
    if (pending.Disturbs(next) || next.Disturbs(pending)) {
      body.push_back({Barrier{}, node.location});
      pending = {};
    }
    pending.Include(next);
  }

  Accesses PlaceInside(Node& node, Accesses pending) const {
    if (Branch* branch = node.As<Branch>()) {
      Accesses after = Place(branch->then_body, pending);
      after.Include(Place(branch->else_body, std::move(pending)));
      return after;
    }
    // A loop may run any number of times, none included.
    for (Body* body : BodiesOf(node)) {
      while (true) {
        const Accesses before = pending;
        Accesses after = Place(*body, pending);
        Precede(OwnAccesses(node), node, after, *body);
        pending.Include(after);
        if (pending == before) break;
      }
    }
    return pending;
  }

  // All of a thread map's, and those of any other node's condition or value.
  Accesses OwnAccesses(const Node& node) const {
    Accesses accesses;
    const auto note = [&](const Memlet& memlet, Access access) {
      if (sdfg_[memlet.container].layout.storage == Storage::kPerThread) return;
      accesses.touched.insert(memlet.container);
      if (access == Access::kWrite) accesses.written.insert(memlet.container);
    };
    if (const auto* loop = node.As<While>()) {
      ForEachMemlet({While{loop->condition, {}}, {}}, note);
    } else if (const auto* branch = node.As<Branch>()) {
      ForEachMemlet({While{branch->condition, {}}, {}}, note);
    } else if (IsThreadMap(node) || BodiesOf(node).empty()) {
      ForEachMemlet(node, note);
      ForEachNode(node, [&](const Node& inner) {
        if (inner.As<Map>() == nullptr) return;
        for (const ContainerId own : inner.As<Map>()->locals) {
          accesses.touched.erase(own);
          accesses.written.erase(own);
        }
      });
    }
    return accesses;
  }

  const Sdfg& sdfg_;
};

void PlaceInKernels(const Sdfg& sdfg, Body& body) {
  for (Node& node : body) {
    if (IsKernel(node)) {
      BarrierPlacer(sdfg).Place(node.As<Map>()->body, {});
      continue;
    }
    for (Body* inner : BodiesOf(node)) PlaceInKernels(sdfg, *inner);
  }
}

}  // namespace

void PlaceBarriers(Sdfg& sdfg) { PlaceInKernels(sdfg, sdfg.body); }

}  // namespace polyloom::gpu
