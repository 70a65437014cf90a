#include "passes/fusion/effects.h"

#include <algorithm>

#include "sdfg/traverse.h"

namespace polyloom {

// Later nodes use a let's symbol, and a while loop has to see earlier faults.
Effects::Effects(const Node& node) : is_fixed_(node.As<Let>() != nullptr) {
  ForEachMemlet(node, [&](const Memlet& memlet, Access access) {
    touched_.insert(memlet.container);
    if (access == Access::kWrite) written_.insert(memlet.container);
  });
  ForEachNode(node, [&](const Node& inner) {
    is_fixed_ = is_fixed_ || inner.As<While>() != nullptr;
    if (inner.As<Map>() == nullptr) return;
    for (const ContainerId local : inner.As<Map>()->locals) {
      touched_.erase(local);
      written_.erase(local);
    }
  });
}

void Effects::Include(const Effects& other) {
  touched_.insert(other.touched_.begin(), other.touched_.end());
  written_.insert(other.written_.begin(), other.written_.end());
  is_fixed_ = is_fixed_ || other.is_fixed_;
}

bool Effects::KeepsOrderWith(const Effects& other) const {
  return Disturbs(other) || other.Disturbs(*this);
}

bool Effects::Disturbs(const Effects& other) const {
  return is_fixed_ || std::ranges::any_of(written_, [&](ContainerId id) {
           return other.touched_.contains(id);
         });
}

}  // namespace polyloom
