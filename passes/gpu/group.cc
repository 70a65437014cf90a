#include "passes/gpu/group.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "passes/analysis/access_pattern.h"
#include "passes/gpu/options.h"
#include "passes/gpu/terms.h"

namespace polyloom::gpu {
namespace {

Memlet Plain(Memlet memlet) {
  memlet.reduction.reset();
  return memlet;
}

bool Touches(const Nest& nest, const Memlet& memlet) {
  return std::ranges::count(nest.Memlets(), memlet, Plain) > 0;
}

class Holder {
 public:
  Holder(const Sdfg& sdfg, Group& group, AddRegisters add)
      : sdfg_(sdfg), group_(group), add_(add) {}

  void Run() && {
    std::vector<Nest> nests;
    std::vector<Nest> stores;
    for (const Nest& nest : group_.nests) {
      for (const Memlet& read : nest.Reads()) {
        if (!IsReused(read, nest)) continue;
        if (const std::optional<Memlet> held = Hold(read, nest)) {
          nests.push_back(
              {nest.dimensions, {*held, ReadOf(sdfg_, read)}, nest.location});
        }
      }
      const Memlet output = nest.tasklet.output;
      const std::optional<Memlet> held =
          Defines(nest) ? Hold(output, nest) : std::nullopt;
      if (held && std::ranges::count(group_.scratch, output.container) == 0) {
        stores.push_back(
            {nest.dimensions, {output, ReadOf(sdfg_, *held)}, nest.location});
      }
      nests.push_back(nest);
    }
    nests.insert(nests.end(), stores.begin(), stores.end());
    group_.nests = std::move(nests);
  }

 private:
  bool VariesInRow(const Nest& nest) const {
    return nest.dimensions.size() > group_.shared.size();
  }

  ptrdiff_t Users(const Memlet& memlet) const {
    return std::ranges::count_if(
        group_.nests, [&](const Nest& nest) { return Touches(nest, memlet); });
  }

  // Whether `read` of `nest` varies in a row, and gives others the same values.
  bool IsReused(const Memlet& read, const Nest& nest) const {
    const auto writes_it = [&](const Nest& other) {
      return other.tasklet.output.container == read.container;
    };
    return sdfg_[read.container].role != Role::kLocal && VariesInRow(nest) &&
           std::ranges::none_of(group_.nests, writes_it) && Users(read) > 1;
  }

  // Whether `nest` is the first to touch its output's container, and all touch
  // it through the same memlet.
  bool Defines(const Nest& nest) const {
    const Memlet& output = nest.tasklet.output;
    // A row that is only stored would take registers for nothing.
    const bool is_only_stored = Users(output) == 1 && VariesInRow(nest);
    if (nest.IsReduction() || sdfg_[output.container].role == Role::kLocal ||
        is_only_stored) {
      return false;
    }
    for (const Nest& other : group_.nests) {
      const bool comes_before = &other < &nest;
      for (const Memlet& memlet : other.Memlets()) {
        if (memlet.container == output.container &&
            (comes_before || Plain(memlet) != output)) {
          return false;
        }
      }
    }
    return std::ranges::count(nest.Reads(), output) == 0;
  }

  // Redirects all accesses through `memlet`, which `first` makes once for each
  // element of a row.
  std::optional<Memlet> Hold(const Memlet& memlet, const Nest& first) {
    const Dimensions own = Without(first.dimensions, group_.shared);
    const auto has_own = [&](const Nest& nest) {
      const Dimensions told =
          Plain(nest.tasklet.output) == memlet ? nest.Kept() : nest.dimensions;
      return !Touches(nest, memlet) || Without(own, told).empty();
    };
    const auto is_used = [&](const Dimension& dimension) {
      return Uses(memlet, dimension);
    };
    if (!std::ranges::all_of(own, is_used) ||
        !std::ranges::all_of(group_.nests, has_own)) {
      return std::nullopt;
    }
    const std::optional<Memlet> held = add_(memlet.container, own);
    if (!held) return std::nullopt;
    // A predicate that fails still has to give zero, and to skip an update.
    Memlet guarded = *held;
    guarded.predicate = memlet.predicate;
    for (Nest& nest : group_.nests) {
      ReplaceRead(nest, memlet, ReadOf(sdfg_, guarded));
      Memlet& output = nest.tasklet.output;
      if (Plain(output) != memlet) continue;
      output = {guarded.container, guarded.subscripts, guarded.predicate,
                output.reduction};
    }
    return held;
  }

  const Sdfg& sdfg_;
  Group& group_;
  AddRegisters add_;
};

}  // namespace

size_t Largest(const std::vector<Nest>& nests) {
  size_t largest = 0;
  for (size_t i = 0; i < nests.size(); ++i) {
    if (TypicalCount(nests[i].dimensions) >=
        TypicalCount(nests[largest].dimensions)) {
      largest = i;
    }
  }
  return largest;
}

bool IsAcrossRows(const Sdfg& sdfg, const Nest& nest,
                  const Dimensions& shared) {
  const std::optional<Dimension> along =
      ChooseVectorDimension(sdfg, nest, kWarpAsVector, /*can_pack=*/false);
  return along && Contains(shared, *along);
}

void HoldInRegisters(const Sdfg& sdfg, Group& group, AddRegisters add) {
  Holder(sdfg, group, add).Run();
}

}  // namespace polyloom::gpu
