#include "compiler/explain/sites.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "passes/analysis/sources.h"
#include "passes/append.h"
#include "sdfg/traverse.h"

namespace polyloom::explain {
namespace {

// Fills and packing would bury what matters.
constexpr double kNegligibleShare = 0.03;

// As in "linear -> float32[128, 768]".
std::string Summary(const Sdfg& source, const std::vector<const Node*>& nodes) {
  constexpr size_t kMostNames = 4;
  std::vector<std::string_view> calls;
  std::vector<std::string_view> operations;
  const Container* result = nullptr;
  for (const Node* node : nodes) {
    const std::vector<ContainerId> written =
        ContainersOf(*node, Access::kWrite);
    if (written.empty() || source[written[0]].role == Role::kFault) continue;
    result = &source[written[0]];
    if (const auto* call = node->As<LibraryNode>()) {
      PositionAfterAdding(calls, std::string_view(call->op));
      continue;
    }
    const Tasklet& tasklet = *node->As<Tasklet>();
    for (const Scalar& part : PostOrder(tasklet.value)) {
      if (Arity(part.op()) > 0)
        PositionAfterAdding(operations, Name(part.op()));
    }
    if (tasklet.output.reduction) {
      PositionAfterAdding(operations, std::string_view("reduce"));
    }
  }
  if (result == nullptr) return "a check";
  std::vector<std::string_view>& names = calls.empty() ? operations : calls;
  if (names.empty()) names = {"copy"};
  if (names.size() > kMostNames) {
    names.resize(kMostNames);
    names.back() = "...";
  }
  return absl::StrCat(absl::StrJoin(names, ", "), " -> ",
                      TypeString(result->dtype, result->shape));
}

std::vector<SourceLocation> Mentions(const Remark& remark) {
  std::vector<SourceLocation> places;
  for (const Phrase& phrase : remark.text) Append(places, phrase.places);
  return places;
}

bool IsDone(const Remark& remark) { return remark.outcome == Outcome::kDone; }

// Whether `other` says that what `missed` asks for has been done after all.
bool Outdates(const Remark& other, const Remark& missed) {
  if (!IsDone(other) || IsDone(missed) || other.topic != missed.topic ||
      missed.topic == Topic::kNote) {
    return false;
  }
  if (missed.topic != Topic::kFused) {
    return other.runs == 0 || other.runs >= missed.runs;
  }
  const std::vector<SourceLocation> partners = Mentions(other);
  return std::ranges::all_of(Mentions(missed),
                             [&](const SourceLocation& place) {
                               return std::ranges::count(partners, place) > 0;
                             });
}

void KeepWhatMatters(Site& site) {
  std::vector<Remark> all = std::exchange(site.remarks, {});
  for (const Remark& remark : all) site.runs = std::max(site.runs, remark.runs);
  std::erase_if(all, [&](const Remark& remark) {
    return remark.topic == Topic::kMoved || remark.topic == Topic::kRemoved ||
           (remark.runs > 0 && remark.runs < kNegligibleShare * site.runs);
  });
  std::ranges::stable_sort(all, {}, [](const Remark& remark) {
    return std::pair(remark.topic, !IsDone(remark));
  });
  for (Remark remark : all) {
    if (std::ranges::any_of(all, [&](const Remark& other) {
          return Outdates(other, remark);
        })) {
      continue;
    }
    const auto is_done_in_part = [&](const Remark& other) {
      return other.topic == remark.topic && IsDone(other);
    };
    if (remark.topic > Topic::kFused && !IsDone(remark) &&
        std::ranges::any_of(all, is_done_in_part)) {
      remark.text = Say("for the rest, ", remark.text);
    }
    remark.runs = 0;
    PositionAfterAdding(site.remarks, remark);
  }
}

// Follows the work of sites without code to those that do it, which may be
// several moves away.
class Fates {
 public:
  explicit Fates(const Explanation& explanation)
      : explanation_(explanation),
        has_code_(explanation.sites.size()),
        fates_(explanation.sites.size()) {
    for (const Graph& graph : explanation.graphs) {
      for (const Node& root : graph.optimized.body) {
        for (const SourceLocation& place : SourcesOf(root)) {
          if (const auto id = explanation.Find(place)) has_code_[*id] = true;
        }
      }
    }
  }

  struct Fate {
    Remark remark;
    std::set<size_t> hosts;
  };

  bool HasCode(size_t id) const { return has_code_[id]; }

  const Fate& Of(size_t id) {
    if (fates_[id]) return *fates_[id];
    const Site& site = explanation_.sites[id];
    // Moves may lead in a circle, where this is what they find.
    Fate fate =
        fates_[id].emplace(Remark{Topic::kRemoved, Outcome::kDone,
                                  site.location, Say("it needs no code")});
    const Remark* move = nullptr;
    for (const Remark& remark : site.remarks) {
      if (remark.topic == Topic::kRemoved) fate.remark = remark;
      if (!IsDone(remark) ||
          (remark.topic != Topic::kMoved && remark.topic != Topic::kFused)) {
        continue;
      }
      if (move == nullptr) move = &remark;
      if (remark.text.front() == move->text.front()) Follow(remark, fate);
    }
    if (!fate.hosts.empty()) {
      std::vector<SourceLocation> places;
      for (const size_t host : fate.hosts) {
        places.push_back(explanation_.sites[host].location);
      }
      fate.remark.topic = Topic::kMoved;
      fate.remark.text = move->text;
      for (Phrase& phrase : fate.remark.text) {
        if (!phrase.places.empty()) phrase.places = places;
      }
    }
    return fates_[id].emplace(std::move(fate));
  }

 private:
  void Follow(const Remark& move, Fate& fate) {
    for (const SourceLocation& place : Mentions(move)) {
      const std::optional<size_t> host = explanation_.Find(place);
      if (!host || place == move.location) continue;
      if (has_code_[*host]) {
        fate.hosts.insert(*host);
        continue;
      }
      const Fate& further = Of(*host);
      fate.hosts.insert(further.hosts.begin(), further.hosts.end());
      fate.remark.text = further.remark.text;
    }
  }

  const Explanation& explanation_;
  std::vector<bool> has_code_;
  std::vector<std::optional<Fate>> fates_;
};

}  // namespace

void AddSites(Explanation& explanation) {
  for (size_t graph = 0; graph < explanation.graphs.size(); ++graph) {
    const Sdfg& source = explanation.graphs[graph].source;
    absl::flat_hash_map<size_t, std::vector<const Node*>> statements;
    for (const Node& root : source.body) {
      ForEachNode(root, [&](const Node& node) {
        if (node.As<Tasklet>() == nullptr && node.As<LibraryNode>() == nullptr)
          return;
        Site& site = explanation.SiteAt(node.location);
        site.graph = graph;
        statements[&site - explanation.sites.data()].push_back(&node);
      });
    }
    for (const auto& [id, nodes] : statements) {
      explanation.sites[id].summary = Summary(source, nodes);
    }
  }
}

void AddRemarks(std::vector<Remark> remarks, Explanation& explanation) {
  std::vector<Site>& sites = explanation.sites;
  for (Remark& remark : remarks) {
    if (remark.outcome == Outcome::kRefused) {
      explanation.remarks.push_back(remark.ToString());
    } else if (const auto id = explanation.Find(remark.location)) {
      sites[*id].remarks.push_back(std::move(remark));
    }
  }
  Fates fates(explanation);
  std::vector<std::vector<SourceLocation>> guests(sites.size());
  for (size_t id = 0; id < sites.size(); ++id) {
    if (fates.HasCode(id) || !sites[id].graph) continue;
    const auto& [remark, hosts] = fates.Of(id);
    sites[id].remarks = {remark};
    sites[id].hosts = {hosts.begin(), hosts.end()};
    for (const size_t host : hosts) guests[host].push_back(sites[id].location);
  }
  for (size_t id = 0; id < sites.size(); ++id) {
    if (!fates.HasCode(id)) continue;
    Site& site = sites[id];
    if (!guests[id].empty()) {
      site.remarks.insert(site.remarks.begin(),
                          {Topic::kFused, Outcome::kDone, site.location,
                           Say("does the work of ", guests[id])});
    }
    KeepWhatMatters(site);
  }
}

}  // namespace polyloom::explain
