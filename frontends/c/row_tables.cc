#include "frontends/c/row_tables.h"

#include <algorithm>
#include <cstddef>
#include <vector>

#include "sdfg/support/status.h"

namespace polyloom::c_frontend {
namespace {

// None is negative if `outer` holds `inner`.
std::vector<SymInt> Margins(const RowBox& outer, const RowBox& inner) {
  std::vector<SymInt> margins;
  for (size_t level = 0; level < outer.least.size(); ++level) {
    margins.push_back(inner.least[level] - outer.least[level]);
    margins.push_back(outer.most[level] - inner.most[level]);
  }
  const int64_t stride = outer.plane_stride;
  margins.push_back(-Mod(margins[0], stride));
  margins.emplace_back(-(inner.plane_stride % stride));
  return margins;
}

bool MustHold(const RowBox& outer, const RowBox& inner) {
  return std::ranges::all_of(Margins(outer, inner), [](const SymInt& margin) {
    return margin.Bounds().min >= 0;
  });
}

bool MayHold(const RowBox& outer, const RowBox& inner) {
  return std::ranges::all_of(Margins(outer, inner), [](const SymInt& margin) {
    return margin.Bounds().max >= 0;
  });
}

}  // namespace

absl::StatusOr<std::vector<RowBox>> RowsToCheck(const Variable& array,
                                                Assumptions& assumptions) {
  std::vector<RowRead> reads = assumptions.row_reads;
  std::erase_if(reads,
                [&](const RowRead& read) { return read.array != &array; });
  // First those that are sure to happen, and that need the least for that.
  std::ranges::stable_sort(reads, {}, [](const RowRead& read) {
    return std::pair(!read.needs, read.needs ? read.needs->size() : 0);
  });
  std::vector<RowBox> boxes;
  for (const auto& [variable, box, needs] : reads) {
    if (std::ranges::any_of(
            boxes, [&](const RowBox& x) { return MustHold(x, box); })) {
      continue;
    }
    if (!needs) {
      const auto around = std::ranges::find_if(
          boxes, [&](const RowBox& x) { return MayHold(x, box); });
      if (around == boxes.end()) {
        return Unsupported("it is not sure which rows of ", array.Name(),
                           " exist");
      }
      for (const SymInt& margin : Margins(*around, box))
        assumptions.Require(margin, {});
      continue;
    }
    for (const SymInt& value : *needs) assumptions.Require(value, {});
    // One table has all entries between any two.
    if (box.least.size() == 1 && !boxes.empty()) {
      boxes[0] = {{Min(boxes[0].least[0], box.least[0])},
                  {Max(boxes[0].most[0], box.most[0])}};
    } else {
      boxes.push_back(box);
    }
  }
  return boxes;
}

}  // namespace polyloom::c_frontend
