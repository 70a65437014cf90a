#include "passes/transforms/prefetch.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "passes/nest.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

constexpr int64_t kLineBytes = 64;
// The most steps that are unrolled to share their prefetches.
constexpr int64_t kMaxSteps = 4;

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
  if (!start || terms.empty() || terms.back().begin != 0 ||
      !terms.back().end.AsConstant()) {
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
  while (Mod(last.end, count) != 0) --count;
  terms.back() = MakeDimension(last.iterator.name, FloorDiv(last.end, count));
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

}  // namespace polyloom
