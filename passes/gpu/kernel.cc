#include "passes/gpu/kernel.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "passes/analysis/sources.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

constexpr int64_t kMostThreads = 256;
constexpr int64_t kFewestThreads = 64;
// A row of this length fills enough of its last block to get blocks of its own.
constexpr int64_t kLongRow = 128;

// The bounds of a let have to show its range, even once they use an expression
// of which less is known than of the iterator that it replaced.
void KeepWithinRange(Let& let) {
  const Interval range = let.symbol.range;
  if (range.min != Interval::kNoMin) let.least = Max(let.least, range.min);
  if (range.max == Interval::kNoMax) return;
  let.least = Min(let.least, range.max);
  let.most = Min(let.most, range.max);
}

}  // namespace

Dimension NewDimension(std::string_view stem, const SymInt& extent,
                       Schedule schedule) {
  Dimension dimension = MakeDimension(absl::StrCat("#", stem), extent);
  dimension.schedule = schedule;
  return dimension;
}

Dimension LaneDimension(int64_t lanes) {
  return NewDimension("lane", lanes, Schedule::kVector);
}

bool IsWide(const Sdfg& sdfg, const Memlet& memlet, const Dimension& lane) {
  const SymInt first =
      sdfg[memlet.container].Offset(memlet.subscripts) - lane.iterator;
  return !Uses(first, lane.iterator.name) && Mod(first, lane.end) == 0;
}

bool IsUniform(const Predicate& predicate, const Dimension& lane) {
  const int64_t count = Typical(lane.extent());
  return std::ranges::all_of(predicate.conditions(), [&](const SymInt& test) {
    const auto sign_at = [&](int64_t place) {
      return FloorDiv(
          Substitute(test, {{lane.iterator.name, lane.begin + place}}), count);
    };
    const SymInt first = sign_at(0);
    for (int64_t place = 1; place < count; ++place) {
      if (sign_at(place) != first) return false;
    }
    return true;
  });
}

int64_t LanesOf(DType dtype) {
  return std::min(kMaxLanes, kVectorBytes / ByteSize(dtype));
}

bool HasSchedule(const Node& node, Schedule schedule) {
  bool found = false;
  ForEachNode(node, [&](const Node& inner) {
    const Map* map = inner.As<Map>();
    found |= map != nullptr && std::ranges::count(map->dimensions, schedule,
                                                  &Dimension::schedule) > 0;
  });
  return found;
}

bool IsKernel(const Node& node) {
  const Map* map = node.As<Map>();
  return map != nullptr && !map->dimensions.empty() &&
         map->dimensions.front().schedule == Schedule::kGrid;
}

bool IsThreadMap(const Node& node) {
  const Map* map = node.As<Map>();
  return map != nullptr &&
         std::ranges::count(map->dimensions, Schedule::kThread,
                            &Dimension::schedule) > 0;
}

Node KernelNode(Dimensions grid, Body body, std::vector<ContainerId> locals) {
  Node kernel = MapNode(std::move(grid), std::move(body), std::move(locals));
  Dimensions& dimensions = kernel.As<Map>()->dimensions;
  if (dimensions.empty()) dimensions.push_back(NewDimension("block", 1));
  for (Dimension& dimension : dimensions) dimension.schedule = Schedule::kGrid;
  return kernel;
}

Node ThreadMap(Dimensions threads, Body body, std::vector<ContainerId> locals) {
  Node node = MapNode({}, std::move(body), std::move(locals));
  node.As<Map>()->dimensions = std::move(threads);
  return node;
}

ContainerId AddKernelLocal(Sdfg& sdfg, ContainerId like,
                           std::string_view suffix, Shape shape, DType dtype,
                           Storage storage) {
  const ContainerId id = AddLocal(sdfg, like, suffix, std::move(shape));
  sdfg[id].dtype = dtype;
  sdfg[id].layout.storage = storage;
  return id;
}

Node NestNode(const Nest& nest) {
  return MapNode(nest.dimensions, {{nest.tasklet, nest.location}});
}

Body Over(Dimensions dimensions, Body body) {
  Node node = MapNode(std::move(dimensions), std::move(body));
  Map& map = *node.As<Map>();
  if (map.dimensions.empty()) return std::move(map.body);
  return {std::move(node)};
}

Body If(const Predicate& predicate, Body body) {
  if (predicate.always() || body.empty()) return body;
  SourceLocation location = body.front().location;
  return {
      {Branch{Scalar::Holds(predicate), std::move(body)}, std::move(location)}};
}

SymInt CountOf(absl::Span<const Dimension> box) {
  SymInt count = 1;
  for (const Dimension& dimension : box) {
    count = count * Max(dimension.extent(), 0);
  }
  return count;
}

Bindings Unflatten(absl::Span<const Dimension> box, const SymInt& index) {
  Bindings point;
  SymInt rest = index;
  for (size_t i = box.size(); i-- > 0;) {
    // An empty box has no point, so any divisor will do for it.
    const SymInt extent = Max(box[i].extent(), 1);
    point[box[i].iterator.name] =
        box[i].begin + (i == 0 ? rest : Mod(rest, extent));
    rest = FloorDiv(rest, extent);
  }
  return point;
}

void SubstituteInHeading(Node& node, const Bindings& bindings) {
  const auto edit = [&](auto&... parts) {
    ((parts = Substitute(parts, bindings)), ...);
  };
  if (auto* tasklet = node.As<Tasklet>()) edit(*tasklet);
  if (auto* loop = node.As<Loop>()) edit(loop->begin, loop->end);
  if (auto* loop = node.As<While>()) edit(loop->condition);
  if (auto* branch = node.As<Branch>()) edit(branch->condition);
  if (auto* sync = node.As<Sync>()) edit(sync->value);
  if (auto* prefetch = node.As<Prefetch>())
    edit(prefetch->from, prefetch->ahead);
  if (auto* let = node.As<Let>()) {
    edit(let->least, let->most, let->value);
    KeepWithinRange(*let);
  }
  if (auto* map = node.As<Map>()) {
    for (Dimension& each : map->dimensions) edit(each.begin, each.end);
  }
}

Body Substituted(Body body, const Bindings& bindings) {
  for (Node& root : body) {
    EditEachNode(root,
                 [&](Node& node) { SubstituteInHeading(node, bindings); });
  }
  return body;
}

Node ThreadPerPoint(const Dimensions& box, Body body,
                    std::vector<ContainerId> locals, const Options& options) {
  // Threads share a flat index over the last dimensions. It goes as far out as
  // it can without a division by a symbol, or as it must to fill a block.
  Dimensions grid = box;
  Dimensions flat;
  while (!grid.empty() &&
         (CountOf(flat).AsConstant() || TypicalCount(flat) < kLongRow)) {
    flat.insert(flat.begin(), grid.back());
    grid.pop_back();
  }
  const SymInt count = CountOf(flat);

  // Little work is spread over more multiprocessors by smaller blocks.
  const auto share = static_cast<uint64_t>(Typical(CountOf(box)) /
                                           options.target.multiprocessors);
  int64_t threads = std::clamp<int64_t>(
      static_cast<int64_t>(std::bit_floor(share)), kFewestThreads,
      grid.empty() ? kMostThreads : kLongRow);
  threads = std::clamp<int64_t>(count.Bounds().max, 1, threads);

  const Dimension block = NewDimension("block", CeilDiv(count, threads));
  const Dimension thread = NewDimension("t", threads, Schedule::kThread);
  const SymInt index = block.iterator * threads + thread.iterator;
  grid.push_back(block);
  body = Substituted(std::move(body), Unflatten(flat, index));
  if (Mod(count, threads) != 0) body = If(Less(index, count), std::move(body));
  Node kernel =
      KernelNode(std::move(grid),
                 {ThreadMap({thread}, std::move(body), std::move(locals))});
  RemarkOnLaunch(kernel, threads, options.remarks);
  return kernel;
}

void RemarkOnLaunch(const Node& kernel, int64_t threads,
                    const Remarks& remarks) {
  if (!remarks.wants_all()) return;
  const auto blocks =
      static_cast<double>(Typical(CountOf(kernel.As<Map>()->dimensions)));
  for (const SourceLocation& location : SourcesOf(kernel)) {
    std::vector<SourceLocation> others = SourcesOf(kernel);
    std::erase(others, location);
    if (!others.empty())
      remarks.Done(Topic::kFused, location, "shares a kernel with ", others);
    if (blocks <= 1 && threads == 1) continue;
    remarks.Done(Topic::kParallel, location, About(blocks),
                 blocks == 1 ? " block of " : " blocks of ", threads,
                 " threads");
  }
}

void RemarkOnLanes(const Node& kernel, const Dimension& lane,
                   const Remarks& remarks) {
  if (!remarks.wants_all()) return;
  for (const SourceLocation& location : SourcesOf(kernel)) {
    if (lane.schedule == Schedule::kVector && lane.end != 1) {
      remarks.Done(Topic::kVectorized, location, "a thread takes ",
                   Typical(lane.end),
                   " elements, in one access where they are aligned");
    } else {
      remarks.Missed(Topic::kVectorized, location,
                     "each thread loads and stores single elements");
    }
  }
}

}  // namespace polyloom::gpu
