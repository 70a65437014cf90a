#include "passes/gpu/merge_siblings.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "passes/fusion/effects.h"
#include "passes/gpu/host_level.h"
#include "passes/gpu/kernel.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

// A kernel's pointers have to fit among the parameters of a launch.
constexpr size_t kMostContainers = 96;
// A kernel moves past so many launches. Its results then take memory for
// longer, which matters less for a tiny one.
constexpr size_t kFarthest = 3;
constexpr size_t kFarthestIfTiny = 64;
constexpr ptrdiff_t kFarthestNests = 16;
constexpr int64_t kTinyThreads = 4096;
// Beside so many waves of blocks, a launch costs nothing.
constexpr int64_t kMostWaves = 8;

// Nodes that the host runs as one.
struct Launch {
  Body members;
  Effects effects;
  // Of a kernel that may get siblings, and else 0.
  int64_t threads = 0;
  bool is_tiny = false;
};

std::vector<ContainerId> SharedOf(const Sdfg& sdfg, const Node& kernel) {
  std::vector<ContainerId> shared = kernel.As<Map>()->locals;
  std::erase_if(shared, [&](ContainerId id) {
    return !IsShared(sdfg[id].layout.storage);
  });
  return shared;
}

Launch LaunchOf(const Sdfg& sdfg, Node node, const GpuTarget& target) {
  Launch launch{.effects = Effects(node)};
  if (IsKernel(node)) {
    ForEachNode(node, [&](const Node& inner) {
      if (!IsThreadMap(inner)) return;
      launch.threads = std::max(launch.threads,
                                Typical(CountOf(inner.As<Map>()->dimensions)));
    });
    const SymInt threads = CountOf(node.As<Map>()->dimensions) * launch.threads;
    launch.is_tiny =
        threads.Bounds().max <= kTinyThreads && SharedOf(sdfg, node).empty();
    // The blocks of one with a loading warp share no barrier with it.
    if (HasSchedule(node, Schedule::kBulk) ||
        Typical(threads) > kMostWaves * target.Capacity()) {
      launch.threads = 0;
    }
  }
  launch.members.push_back(std::move(node));
  return launch;
}

bool MayJoin(const Sdfg& sdfg, const Launch& first, const Launch& next,
             size_t distance) {
  if (first.threads == 0 || next.threads == 0 ||
      first.effects.containers() + next.effects.containers() >
          kMostContainers) {
    return false;
  }
  if (first.is_tiny && next.is_tiny) return true;
  const auto is_alike = [&](ContainerId a, ContainerId b) {
    return sdfg[a].dtype == sdfg[b].dtype && sdfg[a].shape == sdfg[b].shape &&
           sdfg[a].layout == sdfg[b].layout;
  };
  return distance < kFarthest && first.threads == next.threads &&
         std::ranges::equal(SharedOf(sdfg, first.members.front()),
                            SharedOf(sdfg, next.members.front()), is_alike);
}

// The earliest launch that `next` may join.
Launch* FindSibling(const Sdfg& sdfg, std::vector<Launch>& launches,
                    const Launch& next) {
  Launch* sibling = nullptr;
  const size_t farthest =
      std::min(launches.size(), next.is_tiny ? kFarthestIfTiny : kFarthest);
  for (size_t distance = 0; distance < farthest; ++distance) {
    Launch& launch = launches[launches.size() - 1 - distance];
    if (launch.effects.KeepsOrderWith(next.effects)) break;
    if (MayJoin(sdfg, launch, next, distance)) sibling = &launch;
  }
  return sibling;
}

// A block runs one member, so all of them use the first one's shared memory.
void ShareMemory(const Sdfg& sdfg, const std::vector<ContainerId>& shared,
                 Node& member) {
  const std::vector<ContainerId> own = SharedOf(sdfg, member);
  EditEachMemlet(member, [&](Memlet& memlet, Access) {
    const auto found = std::ranges::find(own, memlet.container);
    if (found != own.end()) memlet.container = shared[found - own.begin()];
  });
  std::erase_if(member.As<Map>()->locals, [&](ContainerId id) {
    return std::ranges::count(own, id) > 0;
  });
}

Node Merged(const Sdfg& sdfg, Body members, const Remarks& remarks) {
  const SourceLocation location = members.front().location;
  if (members.size() == 1) return std::move(members.front());
  SymInt end = 0;
  for (const Node& member : members) {
    end = end + CountOf(member.As<Map>()->dimensions);
  }
  const Dimension block = NewDimension("block", end);
  const std::vector<ContainerId> shared = SharedOf(sdfg, members.front());
  std::vector<ContainerId> locals = shared;
  Body rest;
  for (; !members.empty(); members.pop_back()) {
    Node& member = members.back();
    if (member.location != location) {
      remarks.Done(Topic::kNote, member.location, "is launched together with ",
                   location);
    }
    ShareMemory(sdfg, shared, member);
    Map& map = *member.As<Map>();
    locals.insert(locals.end(), map.locals.begin(), map.locals.end());
    const SymInt count = CountOf(map.dimensions);
    const SymInt begin = end - count;
    const Let own = Let::Of("#own_block", 0, Max(count - 1, 0),
                            Scalar::Index(block.iterator - begin));
    Body body =
        Substituted(std::move(map.body), Unflatten(map.dimensions, own.symbol));
    body.insert(body.begin(), {own, member.location});
    rest = rest.empty() ? std::move(body)
                        : Body{{Branch{Scalar::Holds(Less(block.iterator, end)),
                                       std::move(body), std::move(rest)},
                                member.location}};
    end = begin;
  }
  Node kernel = KernelNode({block}, std::move(rest), std::move(locals));
  kernel.location = location;
  return kernel;
}

// The operands of a product that earlier nodes compute, or the caller.
std::vector<ContainerId> ActivationsOf(const Sdfg& sdfg, const Node& node) {
  const std::optional<Nest> nest = AsNest(node);
  if (!nest || !nest->IsReduction() || nest->Reads().size() < 2) return {};
  std::vector<ContainerId> operands = ContainersOf(node, Access::kRead);
  std::erase_if(operands, [&](ContainerId id) {
    return sdfg[id].role == Role::kConstant;
  });
  return operands;
}

// Moves the product at `last`, and the fill before it, up to its sibling.
void RaiseToSibling(const Sdfg& sdfg, Body& body, Body::iterator last) {
  const std::vector<ContainerId> operands = ActivationsOf(sdfg, *last);
  const auto fill = last - 1;
  if (operands.empty() || ContainersOf(*fill, Access::kWrite) !=
                              ContainersOf(*last, Access::kWrite)) {
    return;
  }
  Effects effects(*fill);
  effects.Include(Effects(*last));
  const auto limit = fill - std::min(fill - body.begin(), kFarthestNests);
  bool passes_a_product = false;
  for (auto place = fill; place != limit; --place) {
    if (effects.KeepsOrderWith(Effects(place[-1]))) return;
    const std::vector<ContainerId> others = ActivationsOf(sdfg, place[-1]);
    if (std::ranges::find_first_of(others, operands) != others.end()) {
      if (passes_a_product) std::rotate(place, fill, last + 1);
      return;
    }
    passes_a_product = passes_a_product || !others.empty();
  }
}

}  // namespace

void GatherSiblings(Sdfg& sdfg) {
  for (ptrdiff_t position = 1; position < std::ssize(sdfg.body); ++position) {
    RaiseToSibling(sdfg, sdfg.body, sdfg.body.begin() + position);
  }
}

void MergeSiblings(Sdfg& sdfg, const Options& options) {
  RewriteHostBodies(sdfg, [&](Body& body) {
    std::vector<Launch> launches;
    for (Node& node : std::exchange(body, {})) {
      Launch next = LaunchOf(sdfg, std::move(node), options.target);
      Launch* sibling = FindSibling(sdfg, launches, next);
      if (sibling == nullptr) {
        launches.push_back(std::move(next));
        continue;
      }
      sibling->members.push_back(std::move(next.members.front()));
      sibling->effects.Include(next.effects);
      sibling->is_tiny &= next.is_tiny;
    }
    for (Launch& launch : launches) {
      body.push_back(Merged(sdfg, std::move(launch.members), options.remarks));
    }
  });
}

}  // namespace polyloom::gpu
