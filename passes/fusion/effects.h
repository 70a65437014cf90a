#ifndef POLYLOOM_PASSES_FUSION_EFFECTS_H_
#define POLYLOOM_PASSES_FUSION_EFFECTS_H_

#include <cstddef>

#include "absl/container/flat_hash_set.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// What some nodes of one body do that others there can notice.
class Effects {
 public:
  Effects() = default;
  explicit Effects(const Node& node);

  void Include(const Effects& other);

  // Whether the two may not change places.
  bool KeepsOrderWith(const Effects& other) const;
  // Without the nodes' own locals.
  size_t containers() const { return touched_.size(); }

 private:
  bool Disturbs(const Effects& other) const;

  absl::flat_hash_set<ContainerId> touched_;
  absl::flat_hash_set<ContainerId> written_;
  bool is_fixed_ = false;
};

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_FUSION_EFFECTS_H_
