#include "compiler/explain/trace.h"

#include <algorithm>
#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "passes/graph/remove_dead_nodes.h"
#include "sdfg/traverse.h"

namespace polyloom::explain {
namespace {

bool DoesWork(const Node& node) {
  return node.As<Tasklet>() != nullptr || node.As<LibraryNode>() != nullptr;
}

bool IsCopy(const Node& node) {
  const auto* tasklet = node.As<Tasklet>();
  return tasklet != nullptr && !tasklet->output.reduction &&
         tasklet->value.op() == ScalarOp::kRead;
}

std::set<std::string> LocationsAtWork(const Sdfg& sdfg) {
  std::set<std::string> locations;
  for (const Node& root : sdfg.body) {
    ForEachNode(root, [&](const Node& node) {
      if (DoesWork(node)) locations.insert(node.location.ToString());
    });
  }
  return locations;
}

bool Overlap(const std::set<std::string>& a, const std::set<std::string>& b) {
  return std::ranges::any_of(
      a, [&](const std::string& name) { return b.contains(name); });
}

}  // namespace

Tracer::Activities Tracer::Survey(Sdfg sdfg) {
  RemoveDeadNodes(sdfg);
  Activities activities;
  std::set<ContainerId> varying;
  for (const ContainerId id : sdfg.Inputs()) varying.insert(id);
  for (const Node& root : sdfg.body) {
    const bool varies = !FreeSymbols(root).empty() ||
                        std::ranges::any_of(ContainersOf(root, Access::kRead),
                                            [&](ContainerId id) {
                                              return varying.contains(id);
                                            });
    ForEachNode(root, [&](const Node& node) {
      if (!DoesWork(node)) return;
      Activity& activity = activities[node.location.ToString()];
      activity.calls |= node.As<LibraryNode>() != nullptr;
      activity.computes |= !IsCopy(node);
      activity.varies |= varies;
      ForEachMemlet(node, [&](const Memlet& memlet, Access access) {
        const Container& container = sdfg[memlet.container];
        if (access == Access::kWrite) {
          activity.writes.insert(container.name);
          if (varies) varying.insert(memlet.container);
          return;
        }
        activity.reads.insert(container.name);
        if (container.role == Role::kConstant) {
          activity.constants.insert(container.name);
        }
      });
    });
  }
  return activities;
}

void Tracer::Observe(std::string_view stage, const Sdfg& sdfg) {
  if (stage.empty()) {
    trace_ = {.source = sdfg};
    before_.clear();
  }
  trace_.optimized = sdfg;
  Activities now = Survey(sdfg);
  const std::set<std::string> present = LocationsAtWork(sdfg);
  std::set<std::string> constants;
  for (const Container& container : sdfg.containers()) {
    if (container.role == Role::kConstant) constants.insert(container.name);
  }
  const bool has_folded = std::ranges::any_of(before_, [&](const auto& entry) {
    return Overlap(entry.second.writes, constants);
  });

  for (const auto& [location, was] : before_) {
    if (trace_.fates.contains(location)) continue;
    if (present.contains(location)) {
      NoteMovedWeights(location, now);
    } else if (has_folded && !was.varies) {
      trace_.fates[location] = {Fate::Kind::kFolded};
    } else {
      Fate fate{was.computes ? Fate::Kind::kInlined : Fate::Kind::kBypassed};
      std::set<std::string> visited;
      FindHosts(location, now, visited, fate.hosts);
      if (!fate.hosts.empty()) trace_.fates[location] = std::move(fate);
    }
  }
  before_ = std::move(now);
}

// The work of a location that is gone is where its results are now written or a
// call's weights are now read, or else where its results were read.
void Tracer::FindHosts(const std::string& location, const Activities& now,
                       std::set<std::string>& visited,
                       std::set<std::string>& hosts) const {
  if (!visited.insert(location).second) return;
  const Activity& gone = before_.at(location);
  const std::set<std::string>& results = gone.writes;
  bool has_heir = false;
  for (const auto& [other, activity] : now) {
    const auto was = before_.find(other);
    const auto has_taken = [&](const std::set<std::string>& names,
                               std::set<std::string> Activity::* role) {
      return Overlap(names, activity.*role) &&
             (was == before_.end() || !Overlap(names, was->second.*role));
    };
    if (has_taken(results, &Activity::writes) ||
        (gone.calls && has_taken(gone.constants, &Activity::reads))) {
      hosts.insert(other);
      has_heir = true;
    }
  }
  if (has_heir) return;
  for (const auto& [reader, activity] : before_) {
    if (!Overlap(results, activity.reads)) continue;
    if (now.contains(reader)) {
      hosts.insert(reader);
    } else {
      FindHosts(reader, now, visited, hosts);
    }
  }
}

// A call has become a copy, and others have taken over its constants.
void Tracer::NoteMovedWeights(const std::string& location,
                              const Activities& now) {
  const Activity& was = before_.at(location);
  const auto is = now.find(location);
  if (!was.calls || is == now.end() || is->second.computes) return;
  Fate fate{Fate::Kind::kInWeights};
  for (const auto& [other, activity] : now) {
    const auto earlier = before_.find(other);
    if (earlier != before_.end() && Overlap(was.constants, activity.reads) &&
        !Overlap(was.constants, earlier->second.reads) &&
        Overlap(was.reads, earlier->second.writes)) {
      fate.hosts.insert(other);
    }
  }
  if (!fate.hosts.empty()) trace_.fates[location] = std::move(fate);
}

void Tracer::Hear(std::string_view remark) {
  constexpr std::string_view kMiddle = ": not fully optimized: ";
  const size_t middle = remark.rfind(kMiddle);
  if (middle == std::string_view::npos) return;
  trace_.refusals.push_back(
      {std::string(remark.substr(0, middle)),
       std::string(remark.substr(middle + kMiddle.size()))});
}

Trace Tracer::Finish() { return std::exchange(trace_, {}); }

}  // namespace polyloom::explain
