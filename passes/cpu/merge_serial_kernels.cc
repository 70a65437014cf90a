#include "passes/cpu/merge_serial_kernels.h"

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <utility>

#include "passes/analysis/nest.h"

namespace polyloom {
namespace {

// The temporaries of one kernel cannot share memory, and a C compiler's time
// grows faster than a function's length.
constexpr ptrdiff_t kMaxMergedNodes = 16;

}  // namespace

void MergeSerialKernels(Sdfg& sdfg) {
  Body body;
  for (auto begin = sdfg.body.begin(); begin != sdfg.body.end();) {
    const auto limit =
        std::ranges::next(begin, kMaxMergedNodes, sdfg.body.end());
    const auto end = std::find_if(begin, limit, [](const Node& node) {
      return UsesThreads(node) || node.As<Let>() != nullptr;
    });
    if (end - begin < 2) {
      body.push_back(std::move(*begin++));
      continue;
    }
    Node merged{Map{}, begin->location};
    std::move(begin, end, std::back_inserter(merged.As<Map>()->body));
    body.push_back(std::move(merged));
    begin = end;
  }
  sdfg.body = std::move(body);
}

}  // namespace polyloom
