#include "passes/memory/plan_arena.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"
#include "sdfg/validate/measured_sizes.h"

namespace polyloom {
namespace {

constexpr int64_t kAlignment = 64;

// First fit. Low addresses are used over and over, and so stay in the cache.
class FixedRegion {
 public:
  int64_t Take(int64_t bytes) {
    int64_t start = 0;
    for (const auto [begin, end] : taken_) {
      if (begin - start >= bytes) break;
      start = end;
    }
    taken_[start] = start + bytes;
    size_ = std::max(size_, start + bytes);
    return start;
  }
  void Release(int64_t start) { taken_.erase(start); }
  int64_t size() const { return size_; }

 private:
  std::map<int64_t, int64_t> taken_;
  int64_t size_ = 0;
};

// Slots of symbolic size, each reused by what is known to fit.
class SymbolicRegion {
 public:
  SymInt Take(const SymInt& bytes) {
    auto slot = std::ranges::find_if(slots_, [&](const Slot& candidate) {
      return candidate.is_free && (candidate.bytes - bytes).Bounds().min >= 0;
    });
    if (slot == slots_.end()) {
      const SymInt start =
          slots_.empty() ? 0 : slots_.back().start + slots_.back().bytes;
      slot = slots_.insert(slot, {start, bytes});
    }
    slot->is_free = false;
    return slot->start;
  }
  void Release(const SymInt& start) {
    std::ranges::find(slots_, start, &Slot::start)->is_free = true;
  }

 private:
  struct Slot {
    SymInt start;
    SymInt bytes;
    bool is_free = false;
  };
  std::vector<Slot> slots_;
};

SymInt Aligned(const SymInt& bytes) {
  return bytes == 0 ? kAlignment : CeilDiv(bytes, kAlignment) * kAlignment;
}

}  // namespace

absl::Status PlanArena(Sdfg& sdfg) {
  sdfg.RemoveUnusedContainers();
  std::vector<std::vector<ContainerId>> used(sdfg.body.size());
  absl::flat_hash_map<ContainerId, size_t> last_use;
  for (size_t i = 0; i < used.size(); ++i) {
    for (const ContainerId id : ContainersOf(sdfg.body[i])) {
      if (sdfg[id].role != Role::kTemporary) continue;
      sdfg[id].layout.arena_offset.reset();
      used[i].push_back(id);
      last_use[id] = i;
    }
  }

  const MeasuredSizes measured(sdfg);
  const auto bytes_of = [&](ContainerId id) {
    return Aligned(measured.MostBytes(sdfg[id]));
  };
  FixedRegion fixed;
  for (const ContainerId id : sdfg.Faults()) {
    sdfg[id].layout.arena_offset = fixed.Take(kAlignment);
  }
  SymbolicRegion symbolic;
  std::vector<ContainerId> in_symbolic_region;
  for (size_t i = 0; i < used.size(); ++i) {
    for (const ContainerId id : used[i]) {
      std::optional<SymInt>& offset = sdfg[id].layout.arena_offset;
      if (offset) continue;
      const SymInt bytes = bytes_of(id);
      if (bytes.AsConstant()) {
        if (!(bytes + fixed.size()).valid()) {
          return At(sdfg[id].location.ToString(),
                    Invalid("with ", sdfg[id].name,
                            ", the temporaries take more than 2^63 bytes"));
        }
        offset = fixed.Take(*bytes.AsConstant());
      } else {
        offset = symbolic.Take(bytes);
        in_symbolic_region.push_back(id);
      }
    }
    for (const ContainerId id : used[i]) {
      if (last_use[id] != i) continue;
      const SymInt& offset = *sdfg[id].layout.arena_offset;
      if (bytes_of(id).AsConstant()) {
        fixed.Release(*offset.AsConstant());
      } else {
        symbolic.Release(offset);
      }
    }
  }
  for (const ContainerId id : in_symbolic_region) {
    std::optional<SymInt>& offset = sdfg[id].layout.arena_offset;
    offset = *offset + fixed.size();
  }
  return absl::OkStatus();
}

}  // namespace polyloom
