#include "passes/transforms/prefetch.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "passes/analysis/access_pattern.h"
#include "passes/analysis/nest.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

constexpr int64_t kLineBytes = 64;
constexpr int64_t kMaxLinesPerStep = 4;

// What the tasklet in the maps from `node` down reads of `id`, where all their
// iterators are at their beginning but those of `kept`.
std::optional<Memlet> FirstRead(const Node& node, ContainerId id,
                                const Dimensions& kept) {
  if (const auto* tasklet = node.As<Tasklet>()) {
    for (const Memlet& read : ReadsOf(tasklet->value)) {
      if (read.container == id) return read;
    }
  }
  const Map* map = node.As<Map>();
  if (map == nullptr || map->body.empty()) return std::nullopt;
  std::optional<Memlet> read = FirstRead(map->body.front(), id, kept);
  for (auto next = map->dimensions.rbegin();
       read && next != map->dimensions.rend(); ++next) {
    if (Contains(kept, *next)) continue;
    read = Substitute(*read, {{next->iterator.name, next->begin}});
  }
  return read;
}

}  // namespace

void PrefetchAhead(const Sdfg& sdfg, Body& kernel, ContainerId container,
                   int64_t distance) {
  std::vector<std::pair<size_t, Node*>> passes;
  for (Node& root : kernel) {
    EditEachNode(root, [&](Node& node) {
      const Map* map = node.As<Map>();
      if (map == nullptr || map->dimensions.empty() || !map->locals.empty() ||
          map->dimensions.front().schedule != Schedule::kSequential ||
          map->dimensions.back().schedule != Schedule::kVector ||
          !FirstRead(node, container, {})) {
        return;
      }
      passes.emplace_back(
          PostOrder(map->body.front().As<Tasklet>()->value).size(), &node);
    });
  }
  if (passes.empty()) return;
  Node& longest =
      *std::ranges::max_element(passes, {}, &std::pair<size_t, Node*>::first)
           ->second;
  const Dimension step = longest.As<Map>()->dimensions.front();
  const Memlet first = *FirstRead(longest, container, {step});
  const int64_t width = Stride(sdfg, first, step).value_or(0);
  if (width < 1 ||
      width * ByteSize(sdfg[container].dtype) > kMaxLinesPerStep * kLineBytes) {
    return;
  }
  Body body;
  const int64_t line = kLineBytes / ByteSize(sdfg[container].dtype);
  for (int64_t done = 0; done < width; done += line) {
    body.push_back({Prefetch{first, distance + done}, longest.location});
  }
  Map& vectors = *longest.As<Map>();
  vectors.dimensions.erase(vectors.dimensions.begin());
  body.push_back(std::move(longest));
  longest = MapNode({step}, std::move(body));
}

}  // namespace polyloom
