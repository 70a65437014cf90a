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
// The most steps that are unrolled to share their prefetches.
constexpr int64_t kMaxSteps = 4;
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

bool OnlyTaskletsUse(const Node& root, const Dimension& outer) {
  bool holds = true;
  ForEachNode(root, [&](const Node& node) {
    const Map* map = node.As<Map>();
    if (map == nullptr) {
      holds = holds && node.As<Tasklet>() != nullptr;
      return;
    }
    for (const Dimension& dimension : map->dimensions) {
      holds = holds && !Uses(dimension.begin, outer.iterator.name) &&
              !Uses(dimension.end, outer.iterator.name);
    }
  });
  return holds;
}

// Returns whether `node` is a map that reads a panel.
bool PrefetchInPanel(const Sdfg& sdfg, Node& node, const BlockedStream& stream,
                     const SymInt& pass) {
  Map* map = node.As<Map>();
  if (map == nullptr || !map->locals.empty()) return false;
  const auto inner =
      std::ranges::find_if(map->dimensions, [](const Dimension& dimension) {
        return dimension.schedule != Schedule::kSequential;
      });
  Dimensions terms(map->dimensions.begin(), inner);
  const std::optional<Memlet> start = FirstRead(node, stream.container, {});
  if (!start || terms.empty() || !OnlyTaskletsUse(node, terms.back())) {
    return false;
  }
  const Container& container = sdfg[stream.container];
  SymInt step = FloorDiv(
      container.Offset(FirstRead(node, stream.container, terms)->subscripts) -
          container.Offset(start->subscripts),
      stream.width);

  const int64_t line = kLineBytes / ByteSize(container.dtype);
  const int64_t share = CeilQuotient(stream.width, stream.passes);
  const Dimension last = terms.back();
  int64_t count = std::clamp<int64_t>(line / share, 1, kMaxSteps);
  while (count > 1 && (last.begin != 0 || Mod(last.end, count) != 0)) --count;
  if (count > 1) {
    terms.back() = MakeDimension(last.iterator.name, FloorDiv(last.end, count));
  }
  const Dimension within =
      FreshDimension(sdfg, "term", count, Schedule::kUnrolled);
  const SymInt first = terms.back().iterator * count;
  step = Substitute(step, {{last.iterator.name, first}});

  Body body;
  for (int64_t done = 0; done < count * share; done += line) {
    body.push_back(
        {Prefetch{*start,
                  stream.block + (pass * stream.steps + step) * share + done},
         node.location});
  }
  Dimensions unrolled = {within};
  unrolled.insert(unrolled.end(), inner, map->dimensions.end());
  body.push_back(MapNode(std::move(unrolled), std::move(map->body)));
  EditEachNode(body.back(), [&](Node& part) {
    if (auto* tasklet = part.As<Tasklet>()) {
      *tasklet =
          Substitute(*tasklet, {{last.iterator.name, first + within.iterator}});
    }
  });
  node = MapNode(std::move(terms), std::move(body));
  return true;
}

void PrefetchIn(const Sdfg& sdfg, Body& body, const BlockedStream& stream,
                const std::optional<SymInt>& pass, bool in_tile) {
  for (Node& node : body) {
    if (pass && in_tile && PrefetchInPanel(sdfg, node, stream, *pass)) continue;
    std::optional<SymInt> inner_pass = pass;
    const Map* map = node.As<Map>();
    if (map != nullptr) {
      for (const Dimension& dimension : map->dimensions) {
        if (dimension.iterator.name == stream.pass) {
          inner_pass = dimension.iterator;
        }
      }
    }
    for (Body* inner : BodiesOf(node)) {
      PrefetchIn(sdfg, *inner, stream, inner_pass,
                 map != nullptr && !map->locals.empty());
    }
  }
}

}  // namespace

void PrefetchNextBlock(const Sdfg& sdfg, Body& body,
                       const BlockedStream& stream) {
  PrefetchIn(sdfg, body, stream, std::nullopt,
             /*in_tile=*/false);
}

void PrefetchAhead(const Sdfg& sdfg, Body& kernel, ContainerId container,
                   int64_t distance) {
  std::vector<std::pair<size_t, Node*>> passes;
  for (Node& root : kernel) {
    EditEachNode(root, [&](Node& node) {
      const Map* map = node.As<Map>();
      if (map == nullptr || map->dimensions.empty() ||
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
  const Dimension& step = longest.As<Map>()->dimensions.front();
  const int64_t width =
      Stride(sdfg, *FirstRead(longest, container, {step}), step).value_or(0);
  if (width < 1 ||
      width * ByteSize(sdfg[container].dtype) > kMaxLinesPerStep * kLineBytes) {
    return;
  }
  PrefetchInPanel(sdfg, longest,
                  {.container = container, .block = distance, .width = width},
                  0);
}

}  // namespace polyloom
