#include "passes/loops/search_form.h"

#include <algorithm>
#include <cstddef>

#include "absl/strings/str_cat.h"
#include "passes/analysis/kernel_form.h"
#include "passes/append.h"
#include "passes/loops/loop_cost.h"

namespace polyloom {

KernelForm FormOf(const SearchContext& context, const SearchState& state) {
  if (!context.options.chooser) return {};  // A search comes here often.
  const size_t largest = LargestNest(context, state);
  const Nest& nest = context.nests[largest];
  KernelForm form = FormOf(context.sdfg, {nest});
  absl::StrAppend(&form.structure, "; 1 of ", state.graph.members().size(),
                  ", free");
  for (const Dimension& dimension : state.free[largest]) {
    absl::StrAppend(&form.structure, " ", DepthOf(nest, dimension));
  }
  for (const Member& member : state.graph.members()) {
    PositionAfterAdding(form.locations, context.nests[member.nest].location);
  }
  return form;
}

size_t DepthOf(const Nest& nest, const Dimension& dimension) {
  return std::ranges::find(nest.dimensions, dimension) -
         nest.dimensions.begin();
}

}  // namespace polyloom
